"""From a source of sections to a folder of results."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from anndata import AnnData
from matplotlib import pyplot

import parcella
from parcella.adapters.stored import Stored
from parcella.cli.align_step import aligned, stack_picture
from parcella.cli.cell_steps import estimate_types
from parcella.cli.explanation import TABLES, Explanation, explain
from parcella.cli.plan import Plan
from parcella.cli.planning import checked_plan, method_settings
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.graphs.surroundings import keeping_surroundings
from parcella.io import domain_table, export, level_table, write_csv, write_h5ad, write_r
from parcella.io.exports.folder import output_folder
from parcella.io.exports.writing import writing_to
from parcella.io.files import naming
from parcella.report.panel import reported

MODEL = "model.parcella"
OUTPUTS = (
    *("domains.csv", "domains.png", "result.h5ad", "report.html", "shares.png", "stack.png", MODEL),
    *("levels.csv", "levels.png"),
    *(f"{table}.csv" for table in TABLES),
    *("loupe_*.csv", "xenium_explorer_*.csv", "qupath_*.geojson"),
    *("domains_for_r.csv", "add_domains.R"),
)


def run(
    load: Callable[[], AnnData], source: str, out: Path, plan: Plan
) -> tuple[AnnData, Explanation]:
    """`source` names the input in errors. `out` changes only if everything succeeds."""
    method = method_settings(plan)
    model = None if plan.model is None else parcella.load(plan.model)
    if model is not None or "use_rep" in plan.finding:
        _spare_model(out)
    with output_folder(out, OUTPUTS) as folder, keeping_surroundings():
        adata, explanation = load(), Explanation()
        with naming(source):
            plan = aligned(adata, checked_plan(adata, plan))
            plan = estimate_types(adata, plan, explanation)
            if model is None:
                parcella.find_domains(adata, method=method, **plan.finding)
            else:
                model.predict(adata, **plan.finding)
        if plan.curation:
            parcella.curate(adata, plan.curation)
        explain(adata, plan, explanation)
        with writing_to(out):
            if model is None:
                with explanation.part("Model"):
                    parcella.Model.from_result(adata).save(folder / MODEL)
            if not (folder / MODEL).exists():
                _spare_model(out)
            _write(adata, explanation, plan, folder)
    return adata, explanation


def _spare_model(out: Path) -> None:
    if (out / MODEL).exists():
        raise InputError(
            f"{out} holds a model and the result that it came from. This run makes no model and "
            "would remove them: choose another output folder."
        )


def _write(adata: AnnData, explanation: Explanation, plan: Plan, folder: Path) -> None:
    has_levels = len(Stored(adata).record.levels) > 0
    with step("Tables and exports"):
        write_csv(domain_table(adata), folder / "domains.csv")
        if has_levels:
            write_csv(level_table(adata), folder / "levels.csv")
        for name, table in explanation.tables.items():
            by_section = name in ("scores", "shares")
            rows = table.rename_axis("section").reset_index() if by_section else table
            write_csv(rows, folder / f"{name}.csv")
        export(adata, folder)
        write_r(adata, folder)
    with step("Picture"):
        pictures = {"domains.png": parcella.pl.domains(adata)} | stack_picture(adata)
        if has_levels:
            pictures["levels.png"] = parcella.pl.tree(adata)
        if "shares" in explanation.tables:
            pictures["shares.png"] = parcella.pl.shares(adata)
        for name, axes in pictures.items():
            figure = np.ravel(axes)[0].figure
            figure.savefig(folder / name, dpi=150)
            pyplot.close(figure)
    with step("Report"):
        sections = Stored(adata).sections.categories
        parcella.write_report(
            adata,
            folder / "report.html",
            title=sections[0] if len(sections) == 1 else f"{len(sections)} sections",
            by=plan.by,
            notes=explanation.notes,
            # The report takes the quality of each spot, where quality.csv has that of each domain.
            **reported(explanation.tables | {"quality": explanation.spot_quality}),
        )
    write_h5ad(adata, folder / "result.h5ad")
