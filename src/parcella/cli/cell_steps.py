"""A run's cell types, suggested names and signals. A step that fails costs nothing else."""

from typing import TYPE_CHECKING

from anndata import AnnData

import parcella
from parcella import biology
from parcella.adapters.schema import CELL_TYPES_KEY
from parcella.cli import keywords
from parcella.cli.plan import Plan
from parcella.core.errors import InputError

if TYPE_CHECKING:
    from parcella.cli.explanation import Explanation

CELL_TABLES = (
    *("cell_types", "composition_comparison", "suggested_names", "suggested_curation"),
    *("signals", "signal_comparison"),
)


def estimate_types(adata: AnnData, plan: Plan, result: Explanation) -> None:
    """Before the domains, which may take the shares as a view."""
    if (cells := plan.cells).cell_reference is None:
        return
    adata.obsm.pop(CELL_TYPES_KEY, None)  # those of an earlier run must not pass for these
    with result.part("Cell types"):
        parcella.deconvolve(
            adata,
            cells.cell_reference,
            cells.cell_labels,
            single_cells=cells.single_cells,
            random_state=plan.finding.seed,
            **keywords.for_counts(plan),
        )
    if CELL_TYPES_KEY in (plan.finding.views or ()) and CELL_TYPES_KEY not in adata.obsm:
        raise InputError(f"The view {CELL_TYPES_KEY!r} cannot be made. {result.notes[-1]}")


def explain_cells(adata: AnnData, plan: Plan, result: Explanation) -> None:
    tables, cells, design = result.tables, plan.cells, plan.comparing.design()
    types = cells.cell_types
    if cells.cell_reference and CELL_TYPES_KEY in adata.obsm:
        shares = adata.obsm[types := CELL_TYPES_KEY].round(4)
        tables["cell_types"] = shares.reset_index(names="spot", allow_duplicates=True)
    if types:
        with result.part("Cell types"):
            tables["composition"] = biology.composition(adata, types)
    known = types if "composition" in tables else None
    if known and design:
        with result.part("Comparison of cell types"):
            tables["composition_comparison"] = biology.compare_composition(adata, known, **design)
    if cells.marker_table or known:
        with result.part("Suggested names"):
            tables["suggested_names"] = biology.suggest_names(
                adata,
                cell_types=None if cells.marker_table else known,
                marker_table=cells.marker_table,
                markers=tables.get("markers"),
            )
            tables["suggested_curation"] = biology.name_edits(tables["suggested_names"])
    if cells.pairs:
        with result.part("Signals"):
            tables["signals"] = parcella.communication(
                adata, cells.pairs, cell_types=known, radius=cells.signal_radius
            )
    if "signals" in tables and cells.pairs and design:
        with result.part("Comparison of signals"):
            tables["signal_comparison"] = biology.compare_signals(
                adata, cells.pairs, radius=cells.signal_radius, **design
            )
