"""The cell types that make up each domain."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.adapters import inputs
from parcella.adapters.schema import CELL_TYPES_KEY
from parcella.biology.groups import row_shares
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.errors import InputError


def composition(
    adata: AnnData, cell_types: str = CELL_TYPES_KEY, *, key: str = "domain"
) -> pd.DataFrame:
    """Say which cell types each domain is made of.

    Parameters
    ----------
    adata
        Spots with domains.
    cell_types
        A column of labels in `obs`, or an `obsm` entry with a column per type. Abundances, as
        cell2location gives them, are summed as they are, so a crowded spot weighs more. By default
        the shares that `parcella.deconvolve` stored.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    A row per `domain` and `cell_type`, with the type's `share` of the domain and its
    `log2_enrichment` over the whole tissue.

    Examples
    --------
    >>> table = parcella.biology.composition(adata, "cell_type")
    >>> table.pivot(index="domain", columns="cell_type", values="share")
    """
    spots = Labelled(adata, key)
    names, amounts = type_amounts(spots, cell_types)
    sums = type_sums(amounts, spots.labels, len(spots.names))
    if not sums.any():
        raise InputError(f"{cell_types!r} gives no labelled spot a cell type.")
    shares = row_shares(sums)
    with np.errstate(divide="ignore", invalid="ignore"):
        enrichment = np.log2(shares / (sums.sum(axis=0) / sums.sum()))
    domains, columns = np.indices(sums.shape).reshape(2, -1)
    return pd.DataFrame(
        {
            "domain": spots.named(domains),
            "cell_type": names[columns],
            "share": shares.ravel(),
            "log2_enrichment": enrichment.ravel(),
        }
    )


def type_amounts(spots: Labelled, cell_types: str) -> tuple[pd.Index, Floats | Sparse]:
    """The types' names, and how much of each every labelled spot has."""
    adata = spots.stored.adata
    if cell_types in adata.obs:
        types = spots.select(pd.Categorical(adata.obs[cell_types])).remove_unused_categories()
        if types.categories.dtype.kind == "f" and (types.categories % 1).to_numpy().any():
            raise InputError(f"obs[{cell_types!r}] holds measurements, not cell types.")
        known = np.flatnonzero(types.codes >= 0)
        entries = np.ones(len(known)), (known, types.codes[known])
        shape = len(types), len(types.categories)
        return types.categories.astype(str), sparse.csr_array(entries, shape)
    if cell_types not in adata.obsm:
        raise InputError(
            f"There is no {cell_types!r} in obs {list(adata.obs)} or obsm {list(adata.obsm)}."
        )
    amounts = spots.select(inputs.matrix(adata, cell_types))
    if amounts.min() < 0:
        raise InputError(f"obsm[{cell_types!r}] has negative values, so it is no proportions.")
    names = getattr(adata.obsm[cell_types], "columns", pd.RangeIndex(amounts.shape[1]) + 1)
    return names.astype(str), amounts


def type_sums(amounts: Floats | Sparse, groups: Ints, n_groups: int) -> Floats:
    """(groups, types)."""
    n = len(groups)
    sums = sparse.csc_array((np.ones(n), groups, np.arange(n + 1)), (n_groups, n)) @ amounts
    return sums.toarray() if sparse.issparse(sums) else sums
