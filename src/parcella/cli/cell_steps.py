"""A run's cell types, suggested names and signals. A step that fails costs nothing else."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from anndata import AnnData

import parcella
from parcella import biology
from parcella.adapters.schema import CELL_TYPES_KEY
from parcella.cli.plan import Plan
from parcella.core.errors import InputError

if TYPE_CHECKING:
    from parcella.cli.explanation import Explanation

CELL_TABLES = (
    *("cell_types", "composition_comparison", "suggested_names", "suggested_curation"),
    *("signals", "signal_comparison"),
)


def estimate_types(adata: AnnData, plan: Plan, result: "Explanation") -> Plan:
    """Before the domains, which may take the shares as a view. The plan then names the shares."""
    if plan.cell_reference is None:
        return plan
    source: dict[str, Any] = {
        name: plan.finding.get(name) for name in ("layer", "values", "library_key")
    }
    with result.part("Cell types"):
        parcella.deconvolve(
            adata,
            plan.cell_reference,
            plan.cell_labels,
            single_cells=plan.single_cells,
            random_state=plan.finding.get("random_state", 0),
            **source,
        )
        return replace(plan, cell_types=CELL_TYPES_KEY)
    if CELL_TYPES_KEY in plan.finding.get("views", ()):
        raise InputError(f"The view {CELL_TYPES_KEY!r} cannot be made. {result.notes[-1]}")
    return plan


def explain_cells(
    adata: AnnData, plan: Plan, design: dict[str, Any], result: "Explanation"
) -> None:
    """`design` holds the keywords of a comparison of conditions, if one was asked for."""
    tables = result.tables
    if plan.cell_reference and plan.cell_types == CELL_TYPES_KEY:
        shares = adata.obsm[CELL_TYPES_KEY].round(4)
        tables["cell_types"] = shares.reset_index(names="spot", allow_duplicates=True)
    if plan.cell_types:
        with result.part("Cell types"):
            tables["composition"] = biology.composition(adata, plan.cell_types)
    if "composition" in tables and plan.cell_types and design:
        with result.part("Comparison of cell types"):
            tables["composition_comparison"] = biology.compare_composition(
                adata, plan.cell_types, **design
            )
    known = plan.cell_types if "composition" in tables else None
    if plan.marker_table or known:
        with result.part("Suggested names"):
            tables["suggested_names"] = biology.suggest_names(
                adata,
                cell_types=None if plan.marker_table else known,
                marker_table=plan.marker_table,
                markers=tables.get("markers"),
            )
            tables["suggested_curation"] = biology.name_edits(tables["suggested_names"])
    if plan.pairs:
        with result.part("Signals"):
            tables["signals"] = parcella.communication(
                adata, plan.pairs, cell_types=known, radius=plan.signal_radius
            )
    if "signals" in tables and plan.pairs and design:
        with result.part("Comparison of signals"):
            tables["signal_comparison"] = biology.compare_signals(
                adata, plan.pairs, radius=plan.signal_radius, **design
            )
