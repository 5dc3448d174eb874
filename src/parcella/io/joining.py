"""Stack several sections into one AnnData, on the union of their genes."""

import logging
from collections.abc import Mapping
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData, settings
from pandas.api.types import union_categoricals
from scipy import sparse

from parcella.adapters import inputs
from parcella.adapters.absent_genes import AbsentGenes
from parcella.adapters.entries import section_entries
from parcella.adapters.schema import ORIGINAL_ID, SECTION_KEY
from parcella.adapters.scratch import roomy
from parcella.core.errors import InputError
from parcella.io.gene_union import on_all_genes
from parcella.io.joined_ids import joined_ids

log = logging.getLogger("parcella")


def stack(
    sections: Mapping[str, AnnData],
    absent_genes: AbsentGenes | None = None,
    *,
    restore: bool = True,
) -> AnnData:
    """Keeps every `obs` column, and the layers and `obsm` entries that all sections have.

    Without `restore`, the values are joined as they are stored and not brought back to counts.
    """
    parts = list(sections.values())
    log.info("Joining %d sections: %s.", len(parts), shorten(", ".join(sections), 200))
    if len({part.obsm["spatial"].shape[1] for part in parts}) > 1:
        raise InputError("Some sections have 2-D coordinates and others 3-D.")
    obs, has_genes = _obs(sections), any(part.n_vars for part in parts)
    with settings.override(check_uniqueness=False):  # the ids were compared in far less memory
        adata = (
            on_all_genes(sections, obs, absent_genes, restore) if has_genes else AnnData(obs=obs)
        )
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
    # HDF5 takes a slash for a group.
    return {old: name if len(inner) == 1 else f"{name}_{old.replace('/', '_')}" for old in inner}


def _obs(sections: Mapping[str, AnnData]) -> pd.DataFrame:
    parts = list(sections.values())
    own = [
        inputs.sections(part).rename_categories(_section_names(name, part))
        for name, part in sections.items()
    ]
    frames = [part.obs.drop(columns=[SECTION_KEY, ORIGINAL_ID], errors="ignore") for part in parts]
    obs = pd.concat([frame.dropna(axis=1, how="all") for frame in frames], ignore_index=True)
    # Columns that differ in type between sections, or are absent from some, must still be saved.
    for column in obs.select_dtypes([object, "str"]):
        obs[column] = pd.Categorical(obs[column].map(str, na_action="ignore"))
    names = pd.Index([name for each in own for name in each.categories])
    if names.has_duplicates:
        raise InputError(f"Two sections would be named {names[names.duplicated()][0]!r}.")
    obs[SECTION_KEY] = union_categoricals(own)
    obs.index, obs[ORIGINAL_ID] = joined_ids(parts, own)
    return obs


def _rows(blocks: list[Any], names: pd.Index) -> Any:
    if all(isinstance(block, pd.DataFrame) for block in blocks):
        return pd.concat(blocks).set_axis(names)
    if any(sparse.issparse(block) for block in blocks):
        return sparse.vstack([sparse.csr_matrix(block) for block in blocks], format="csr")
    kind = np.result_type(*{block.dtype for block in blocks})
    return np.concatenate(blocks, out=roomy((len(names), *blocks[0].shape[1:]), kind))
