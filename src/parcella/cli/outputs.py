"""Explain a result and write all of its files, whole or not at all."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from anndata import AnnData
from matplotlib import pyplot

import parcella
from parcella.adapters.heights import grouping_columns
from parcella.adapters.stored import Stored
from parcella.adapters.stored_series import StoredSeries
from parcella.biology.genes.domain_sums import begin_shared_sums
from parcella.biology.labelled import Labelled
from parcella.biology.remembered import remembering
from parcella.cli.explanation import TABLES, Explanation, explain, explain_boundary
from parcella.cli.plan import PLAN_FILE, Plan
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.graphs.surroundings import keeping_surroundings
from parcella.io import domain_table, export, level_table, write_csv, write_r
from parcella.io.exports.folder import checksum, output_folder
from parcella.io.exports.h5ad import Waiting, begin_h5ad, copy_counts
from parcella.io.exports.writing import writing_to
from parcella.report.panel import NOTES, reported
from parcella.report.wording import title_of

MODEL, RESULT = "model.parcella", "result.h5ad"
OUTPUTS = (
    *("domains.csv", "levels.csv", RESULT, "report.html", MODEL, NOTES, PLAN_FILE),
    *("domains.png", "domains.pdf", "levels.png", "shares.png", "stack.png"),
    *(f"{table}.csv" for table in TABLES),
    *("loupe_*.csv", "xenium_explorer_*.csv", "qupath_*.geojson"),
    *("domains_for_r.csv", "add_domains.R"),
)
#: The user's own work, which a later run into the same folder may read and must not remove.
EXPLORED = "explorer_*"


def publish(
    adata: AnnData,
    out: Path,
    plan: Plan,
    write_more: Callable[[Path], object] = lambda folder: None,
) -> Explanation:
    """Replace a run's outputs by those of its edited result, explained as `plan` says.

    `write_more` puts further files, named like `EXPLORED`, into the folder that it is given.
    """
    explanation = Explanation()
    with drafting(out) as folder:
        write_outputs(adata, plan, explanation, folder, out)
        with writing_to(out):
            write_more(folder)
    return explanation


@contextmanager
def drafting(out: Path) -> Iterator[Path]:
    """A folder whose files replace the outputs in `out` if the block succeeds."""
    with output_folder(out, OUTPUTS, spared=EXPLORED) as folder, keeping_surroundings():
        yield folder


def spare_model(out: Path) -> None:
    if (out / MODEL).exists():
        raise InputError(
            f"{out} holds a model and the result that it came from. This run makes no model and "
            "would remove them: choose another output folder."
        )


def write_outputs(
    adata: AnnData, plan: Plan, explanation: Explanation, folder: Path, out: Path
) -> None:
    """Into the `folder` of drafts for `out`."""
    by = plan.comparing.by or grouping_columns(adata)
    if plan.model is None:
        with writing_to(out), explanation.part("Model"):
            parcella.Model.from_result(adata).save(folder / MODEL)
    if not (folder / MODEL).exists():
        spare_model(out)
    with remembering(adata), ThreadPoolExecutor(2) as aside:
        explain_boundary(adata, plan, explanation)
        # From here on the result does not change, so the passes over its counts can run beside the
        # writing. No more goes aside: pandas and anndata swap the whole process's warning filters.
        with suppress(InputError):  # the gene tables will say why they are left out
            begin_shared_sums(Labelled(adata), aside)
        with writing_to(out):
            with step(RESULT):
                copied = aside.submit(_finish, begin_h5ad(adata, folder / RESULT), folder / RESULT)
            _write_spots(adata, folder)
            _write_pictures(adata, folder)
        explain(adata, plan, by, explanation)
        with writing_to(out):
            plan.save(folder)
            _write_tables(explanation, folder)
            _write_report(adata, by, explanation, folder)
            copied.result()


def _finish(waiting: list[Waiting], file: Path) -> None:
    copy_counts(waiting, file)
    checksum(file)


@step("Exports")
def _write_spots(adata: AnnData, folder: Path) -> None:
    write_csv(domain_table(adata), folder / "domains.csv")
    if len(Stored(adata).record.levels):
        write_csv(level_table(adata), folder / "levels.csv")
    export(adata, folder)
    write_r(adata, folder)


def _write_tables(explanation: Explanation, folder: Path) -> None:
    for name, table in explanation.tables.items():
        by_section = name in ("scores", "shares")
        rows = table.rename_axis("section").reset_index() if by_section else table
        write_csv(rows, folder / f"{name}.csv")
    notes = {name: table.attrs for name, table in explanation.tables.items() if table.attrs}
    text = json.dumps(notes | {"notes": explanation.notes}, indent=1, default=str)
    (folder / NOTES).write_text(text, encoding="utf-8")


@step("Pictures")
def _write_pictures(adata: AnnData, folder: Path) -> None:
    pl, stored = parcella.pl, Stored(adata)
    for name, draw, wanted in (
        ("domains.png", pl.domains, True),
        ("levels.png", pl.tree, len(stored.record.levels)),
        ("shares.png", pl.shares, len(stored.sections.categories) > 1),
        ("stack.png", pl.stack, StoredSeries.find(adata, "domain")),
    ):
        if wanted:
            figure = np.ravel(np.array(draw(adata)))[0].figure
            figure.savefig(folder / name, dpi=150)
            if draw is pl.domains:
                figure.set_layout_engine(None)  # it is laid out already
                figure.savefig(folder / "domains.pdf", metadata={"CreationDate": None})
            pyplot.close(figure)


@step("Report")
def _write_report(adata: AnnData, by: list[str], explanation: Explanation, folder: Path) -> None:
    parcella.write_report(
        adata,
        folder / "report.html",
        title=title_of(Stored(adata).sections.categories),
        by=by,
        notes=explanation.notes,
        # The report takes the quality of each spot, where quality.csv has that of each domain.
        **reported(explanation.tables | {"quality": explanation.spot_quality}),
    )
