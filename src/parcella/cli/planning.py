"""Check a plan against the data before the long steps, and build its mask."""

from dataclasses import replace
from functools import partial

import numpy as np
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.heights import grouping_columns
from parcella.adapters.schema import GIVEN_KEY, MASK_KEY
from parcella.biology.regions.masks import mask_from_file
from parcella.cli.keywords import section_and_file
from parcella.cli.plan import Plan
from parcella.core.errors import InputError
from parcella.io.tables.text import key

TRUTH_VALUES = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def check_files(plan: Plan) -> None:
    explaining, cells = plan.explaining, plan.cells
    gene_sets = explaining.gene_sets if isinstance(explaining.gene_sets, list) else []
    excluded = [section_and_file(text)[1] for text in plan.reading.exclude or ()]
    for path in (
        explaining.curation,
        cells.cell_reference,
        cells.marker_table,
        *gene_sets,
        *excluded,
    ):
        if path is not None and not path.exists():
            raise InputError(f"{path}: no such file.")


def with_columns(adata: AnnData, plan: Plan) -> Plan:
    """The plan with its columns spelled as the data spell them."""
    column, cells, comparing = partial(_column, adata), plan.cells, plan.comparing
    if cells.cell_types and cells.cell_types not in adata.obsm:
        cells = replace(cells, cell_types=column(cells.cell_types))
    comparing = replace(
        comparing,
        by=list(dict.fromkeys(map(column, comparing.by or grouping_columns(adata)))),
        condition=comparing.condition and column(comparing.condition),
        replicate=comparing.replicate and column(comparing.replicate),
        covariates=comparing.covariates and list(map(column, comparing.covariates)),
    )
    truth, batch_key = plan.explaining.truth, plan.joining.batch_key
    return replace(
        plan,
        explaining=replace(plan.explaining, truth=truth and column(truth)),
        joining=replace(plan.joining, batch_key=batch_key and column(batch_key)),
        cells=cells,
        comparing=comparing,
    )


def with_full_paths(adata: AnnData, plan: Plan) -> Plan:
    """For the options that name a file or something else, so that they hold in any folder."""

    def full(text: str) -> str:
        section, file = section_and_file(text)
        if text in adata.obs or not file.is_file():
            return text
        return str(file.resolve()) if section is None else f"{section}={file.resolve()}"

    guide, exclude, scale = plan.finding.guide, plan.reading.exclude, plan.imaging.image_scale
    pairs, labels = plan.cells.pairs, plan.cells.cell_labels
    return replace(
        plan,
        finding=replace(plan.finding, guide=guide and list(map(full, guide))),
        reading=replace(plan.reading, exclude=exclude and list(map(full, exclude))),
        imaging=replace(plan.imaging, image_scale=scale and full(scale)),
        cells=replace(plan.cells, pairs=pairs and full(pairs), cell_labels=full(labels)),
    )


def with_mask(adata: AnnData, plan: Plan) -> Plan:
    """The plan with one mask for `--mask` and `--exclude`, which is put in `obs`."""
    reading = plan.reading
    if reading.mask is None and not reading.exclude:
        return plan
    keep = np.ones(adata.n_obs, dtype=bool) if reading.mask is None else _flags(adata, reading.mask)
    for section, path in map(section_and_file, reading.exclude or ()):
        keep &= mask_from_file(adata, path, section, library_key=reading.library_key)
    adata.obs[MASK_KEY] = keep
    return replace(plan, reading=replace(reading, mask=MASK_KEY))


def _column(adata: AnnData, name: str) -> str:
    """One named "domain" is about to be overwritten, so it is kept under another name."""
    alike = [column for column in adata.obs if key(column) == key(name)]
    name = alike[0] if len(alike) == 1 else inputs.column(adata, name).name
    if name == "domain":
        adata.obs[name := GIVEN_KEY] = adata.obs["domain"]
    return name


def _flags(adata: AnnData, name: str) -> np.ndarray:
    column = adata.obs[_column(adata, name)].astype("category")
    flags = [TRUTH_VALUES.get(str(value).lower()) for value in column.cat.categories]
    if None in flags or column.isna().any():
        raise InputError(f"The mask {name!r} must be true (keep) or false for every spot.")
    return np.array(flags)[column.cat.codes]
