"""From the inputs to a folder of results."""

from pathlib import Path
from typing import Any

from anndata import AnnData

import parcella
from parcella.cli import keywords
from parcella.cli.cell_steps import estimate_types
from parcella.cli.explanation import Explanation
from parcella.cli.outputs import drafting, spare_model, write_outputs
from parcella.cli.plan import Plan
from parcella.cli.planning import check_files, with_columns, with_full_paths, with_mask
from parcella.core.workers import connected
from parcella.io.files import naming

# Counts larger than this stay on disk.
LOADED_GB = 0.25


def run(
    plan: Plan, out: Path, scheduler: str | None = None, given: AnnData | None = None
) -> tuple[AnnData, Explanation]:
    """Of the plan's inputs, unless the data are `given`. `out` changes only if all succeeds."""
    keywords.method_settings(plan)
    check_files(plan)
    model = None if plan.model is None else parcella.load(plan.model)
    if model is not None or plan.finding.use_rep:
        spare_model(out)
    with drafting(out) as folder, connected(scheduler) as cluster:
        explanation = Explanation()
        # Workers read their own sections from the files.
        reading: dict[str, Any] = keywords.for_read(plan) | {"stream": bool(cluster) or LOADED_GB}
        adata = parcella.read(list(plan.inputs), **reading) if given is None else given
        with naming(_source(plan)):
            plan = with_full_paths(adata, with_columns(adata, plan))
            _label(adata, with_mask(adata, plan), model, explanation)
        if plan.explaining.curation:
            parcella.curate(adata, plan.explaining.curation)
        write_outputs(adata, plan, explanation, folder, out)
    return adata, explanation


def _label(
    adata: AnnData, plan: Plan, model: parcella.Model | None, explanation: Explanation
) -> None:
    if plan.joining.align:
        parcella.align(adata, **keywords.for_align(plan))
    estimate_types(adata, plan, explanation)
    if model is None:
        parcella.find_domains(adata, **keywords.for_find_domains(plan))
    else:
        model.predict(adata, **keywords.for_predict(plan))


def _source(plan: Plan) -> str:
    """What errors call the input."""
    first, *others = list(map(str, plan.inputs)) or ["The demo"]
    return first + " and others" * bool(others)
