"""Check a plan against the data before the long steps, and build its mask."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from anndata import AnnData

from parcella import biology
from parcella.adapters import inputs
from parcella.adapters.heights import grouping_columns
from parcella.adapters.schema import GIVEN_KEY, MASK_KEY
from parcella.cli.plan import Plan
from parcella.core.errors import InputError
from parcella.io.tables.text import key
from parcella.methods import Method, settings_for

TRUTH_VALUES = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def method_settings(plan: Plan) -> Method:
    settings = settings_for(plan.method)
    if plan.paper:
        if not hasattr(settings, "paper"):
            raise InputError(f"The method {settings.name!r} has no paper to take settings from.")
        settings = settings.paper()
    image = replace(
        settings.image,
        encoder=plan.encoder or settings.image.encoder,
        tune=plan.tune or settings.image.tune,
    )
    return replace(settings, image=image)


def checked_plan(adata: AnnData, plan: Plan) -> Plan:
    """The plan with its columns spelled as the data spells them, and its mask put in `obs`."""
    gene_set_files = plan.gene_sets if isinstance(plan.gene_sets, list) else []
    files = plan.curation, plan.cell_reference, plan.marker_table
    for path in *files, *gene_set_files, *(path for _, path in plan.exclude):
        if path is not None and not Path(path).exists():
            raise InputError(f"{path}: no such file.")
    columns = {"truth": plan.truth, "condition": plan.condition, "replicate": plan.replicate}
    if plan.cell_types not in adata.obsm:
        columns["cell_types"] = plan.cell_types
    spelled = {option: _spelled(adata, name) for option, name in columns.items() if name}
    # A column named "domain" is about to be overwritten, and would then be scored against itself.
    for option in [option for option, name in spelled.items() if name == "domain"]:
        adata.obs[GIVEN_KEY], spelled[option] = adata.obs["domain"], GIVEN_KEY
    plan = replace(plan, **spelled)  # type: ignore[arg-type]
    by = plan.by or grouping_columns(adata)
    if batch_key := plan.finding.get("batch_key"):
        plan = replace(plan, finding=plan.finding | {"batch_key": _spelled(adata, batch_key)})
    plan = replace(
        plan,
        by=list(dict.fromkeys(_spelled(adata, name) for name in by)),
        covariates=[_spelled(adata, name) for name in plan.covariates],
    )
    if plan.mask is None and not plan.exclude:
        return plan
    keep = np.ones(adata.n_obs, dtype=bool) if plan.mask is None else _flags(adata, plan.mask)
    for section, path in plan.exclude:
        keep &= biology.polygon_mask(
            adata, path, section=section, library_key=plan.finding.get("library_key")
        )
    adata.obs[MASK_KEY] = keep
    return replace(plan, finding=plan.finding | {"mask": MASK_KEY})


def _spelled(adata: AnnData, name: str) -> str:
    alike = [column for column in adata.obs if key(column) == key(name)]
    return alike[0] if len(alike) == 1 else inputs.column(adata, name).name


def _flags(adata: AnnData, name: str) -> np.ndarray:
    column = adata.obs[_spelled(adata, name)].astype("category")
    flags = [TRUTH_VALUES.get(str(value).lower()) for value in column.cat.categories]
    if None in flags or column.isna().any():
        raise InputError(f"The mask {name!r} must be true (keep) or false for every spot.")
    return np.array(flags)[column.cat.codes]
