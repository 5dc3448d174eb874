"""The command's steps for serial sections."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from anndata import AnnData

import parcella
from parcella.adapters.schema import ALIGNED_KEY
from parcella.adapters.stored_series import StoredSeries
from parcella.cli.plan import Plan

if TYPE_CHECKING:
    from parcella.cli.explanation import Explanation

SHARED_OPTIONS = ("layer", "use_rep", "values", "mask", "library_key", "batch_key", "client")


def aligned(adata: AnnData, plan: Plan) -> Plan:
    """Align the sections if the plan asks for it; the plan then finds the domains in 3-D."""
    if plan.aligning is None:
        return plan
    shared = {name: plan.finding[name] for name in SHARED_OPTIONS if name in plan.finding}
    parcella.align(adata, **plan.aligning, **shared)
    return replace(plan, finding=plan.finding | {"spatial_key": ALIGNED_KEY})


def explain_volume(adata: AnnData, result: "Explanation") -> None:
    if series := StoredSeries.find(adata, "domain"):
        if series.alignment:
            result.tables["alignment"] = series.alignment.sections
        with result.part("Volumes"):
            result.tables["volumes"] = parcella.biology.volumes(adata)


def stack_picture(adata: AnnData) -> dict[str, Any]:
    return {"stack.png": parcella.pl.stack(adata)} if StoredSeries.find(adata, "domain") else {}
