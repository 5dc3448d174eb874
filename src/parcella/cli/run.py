"""From a source of sections to a folder of results."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from anndata import AnnData
from matplotlib import pyplot

import parcella
from parcella.adapters.stored import Stored
from parcella.cli.explanation import TABLES, Explanation, explain
from parcella.cli.plan import Plan
from parcella.cli.planning import checked_plan, method_settings
from parcella.core.progress import step
from parcella.graphs.surroundings import keeping_surroundings
from parcella.io import domain_table, export, write_csv, write_h5ad
from parcella.io.exports.folder import output_folder
from parcella.io.exports.writing import writing_to
from parcella.io.files import naming

OUTPUTS = (
    *("domains.csv", "domains.png", "result.h5ad", "report.html", "model.parcella"),
    *(f"{table}.csv" for table in TABLES),
    *("loupe_*.csv", "xenium_explorer_*.csv", "qupath_*.geojson"),
)
REPORTED = (
    *("markers", "terms", "spatial_genes", "scores"),
    *("composition", "comparison", "share_comparison"),
)


def run(
    load: Callable[[], AnnData], source: str, out: Path, plan: Plan
) -> tuple[AnnData, Explanation]:
    """`source` names the input in errors. `out` changes only if everything succeeds."""
    method = method_settings(plan)
    model = None if plan.model is None else parcella.load(plan.model)
    with output_folder(out, OUTPUTS) as folder, keeping_surroundings():
        adata = load()
        with naming(source):
            plan = checked_plan(adata, plan)
            if model is None:
                parcella.find_domains(adata, method=method, **plan.finding)
            else:
                model.predict(adata, **plan.finding)
        if plan.curation:
            parcella.curate(adata, plan.curation)
        explanation = explain(adata, plan)
        with writing_to(out):
            if model is None:
                with explanation.part("Model"):
                    parcella.Model.from_result(adata).save(folder / "model.parcella")
            _write(adata, explanation, folder)
    return adata, explanation


def _write(adata: AnnData, explanation: Explanation, folder: Path) -> None:
    with step("Tables and exports"):
        write_csv(domain_table(adata), folder / "domains.csv")
        for name, table in explanation.tables.items():
            by_section = name in ("scores", "shares")
            rows = table.rename_axis("section").reset_index() if by_section else table
            write_csv(rows, folder / f"{name}.csv")
        export(adata, folder)
    with step("Picture"):
        figure = np.ravel(parcella.pl.domains(adata))[0].figure
        figure.savefig(folder / "domains.png", dpi=150)
        pyplot.close(figure)
    with step("Report"):
        sections = Stored(adata).sections.categories
        parcella.write_report(
            adata,
            folder / "report.html",
            title=sections[0] if len(sections) == 1 else f"{len(sections)} sections",
            quality=explanation.spot_quality,
            notes=explanation.notes,
            **{name: table for name, table in explanation.tables.items() if name in REPORTED},
        )
    write_h5ad(adata, folder / "result.h5ad")
