"""Stack several sections into one AnnData, on the genes that they share."""

import logging
from collections.abc import Mapping
from functools import partial
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.adapters import inputs
from parcella.adapters.entries import section_entries
from parcella.adapters.matrices import StreamedCounts
from parcella.adapters.schema import ORIGINAL_ID, SECTION_KEY
from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.io.assemble import with_unique_names
from parcella.io.files import naming
from parcella.io.gene_matching import match_genes

log = logging.getLogger("parcella")


def stack(sections: Mapping[str, AnnData]) -> AnnData:
    """Keeps every `obs` column, and the layers and `obsm` entries that all sections have."""
    parts = list(sections.values())
    log.info("Joining %d sections: %s.", len(parts), shorten(", ".join(sections), 200))
    if len({part.obsm["spatial"].shape[1] for part in parts}) > 1:
        raise InputError("Some sections have 2-D coordinates and others 3-D.")
    adata = AnnData(obs=_obs(sections))
    if any(part.n_vars for part in parts):
        var, selections = match_genes({name: part.var for name, part in sections.items()})
        if len(var) < (most := max(part.n_vars for part in parts)):
            log.info("The sections share %s genes, of up to %s.", f"{len(var):,}", f"{most:,}")
        adata = AnnData(obs=adata.obs, var=with_unique_names(var))
        if all(part.X is not None for part in parts):
            adata.X = _values(sections, None, selections)
        for layer in inputs.layer_names(parts[0]):
            if all(layer in part.layers for part in parts):
                try:
                    adata.layers[layer] = _values(sections, layer, selections)
                except InputError as error:
                    log.warning("The layer %r is left out. %s", layer, error)
    for key in parts[0].obsm:
        if len({part.obsm[key].shape[1:] if key in part.obsm else None for part in parts}) == 1:
            adata.obsm[key] = _rows([part.obsm[key] for part in parts], adata.obs_names)
    adata.uns["spatial"] = {}
    for name, part in sections.items():
        names = _section_names(name, part)
        entries = section_entries(part, names)
        adata.uns["spatial"] |= {names[old]: entry for old, entry in entries.items() if entry}
    return adata


def _section_names(name: str, part: AnnData) -> dict[str, str]:
    """A file that holds several sections keeps them apart."""
    inner = inputs.sections(part).categories
    return {old: name if len(inner) == 1 else f"{name}_{old}" for old in inner}


def _obs(sections: Mapping[str, AnnData]) -> pd.DataFrame:
    frames = [
        part.obs.assign(
            **{
                SECTION_KEY: inputs.sections(part).rename_categories(_section_names(name, part)),
                ORIGINAL_ID: part.obs.get(ORIGINAL_ID, part.obs_names),
            }
        )
        for name, part in sections.items()
    ]
    obs = pd.concat([frame.dropna(axis=1, how="all") for frame in frames]).rename_axis(None)
    order = [name for frame in frames for name in frame[SECTION_KEY].cat.categories]
    obs[SECTION_KEY] = pd.Categorical(obs[SECTION_KEY], order)
    # Columns that differ in type between sections, or are absent from some, must still be saved.
    for column in obs.columns[obs.dtypes == np.dtype(object)].drop(ORIGINAL_ID, errors="ignore"):
        obs[column] = pd.Categorical(obs[column].map(str, na_action="ignore"))
    if not obs.index.is_unique:
        obs.index = obs.index + "_" + obs[SECTION_KEY].to_numpy()
    return obs


def _values(
    sections: Mapping[str, AnnData], layer: str | None, selections: list[Sparse]
) -> sparse.csr_matrix | StreamedCounts:
    """Each section is brought back to counts first: one may be logged and the next not."""
    blocks, scaled = [], []
    for (name, part), selection in zip(sections.items(), selections, strict=True):
        with naming(name):
            try:
                values = inputs.counts(part, layer)
            except inputs.ScaledValuesError:
                values = inputs.expression(part, layer)
                scaled.append(name)
        unchanged = np.array_equal(selection.indices, np.arange(part.n_vars))
        selected = values.then(partial(_selected, selection), selection.shape[1])
        blocks.append(values if unchanged else selected)
    if 0 < len(scaled) < len(sections):
        raise InputError(f"The values of {scaled} are scaled, but the other sections have counts.")
    counts = Matrix.stack(blocks)
    return StreamedCounts(counts) if counts.on_disk else sparse.csr_matrix(counts.read())


def _selected(selection: Sparse, block: Sparse) -> Sparse:
    return (block @ selection).sorted_indices()


def _rows(blocks: list[Any], names: pd.Index) -> Any:
    if all(isinstance(block, pd.DataFrame) for block in blocks):
        return pd.concat(blocks).set_axis(names)
    if any(sparse.issparse(block) for block in blocks):
        return sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    return np.concatenate(blocks)
