"""Expression with the noise of single spots taken out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.panels import Panels, distinct_rows
from parcella.graphs.neighbours import rows_by_group

MOST_VALUES = 2**31


def denoise(
    adata: AnnData, genes: str | Sequence[str] | None = None, *, key: str = "domain"
) -> pd.DataFrame:
    """Give log-normalised expression with the noise of single spots taken out.

    HAST decodes principal components; least squares maps them back to each gene, chosen for
    training or not. For the other methods the embedding takes the decoder's place. Use the
    values for pictures: they are smoothed, so tests on them overstate their evidence.

    Parameters
    ----------
    adata
        A result of `find_domains`.
    genes
        One gene or several; by default all.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    A row per spot and a column per gene. Masked spots have NaN, and so has a gene in the
    sections that did not measure it.

    Examples
    --------
    >>> parcella.find_domains(adata, method="hast")
    >>> parcella.denoise(adata, ["MBP", "PCP4"])
    """
    spots = Labelled(adata, key)
    every = np.flatnonzero(spots.stored.is_gene)
    columns = every if genes is None else inputs.gene_columns(adata, genes)
    if adata.n_obs * len(columns) > MOST_VALUES:
        raise InputError(f"{adata.n_obs} spots × {len(columns)} genes is too many: name the genes.")
    decoded, embedded = spots.stored.keys.reconstruction, spots.stored.keys.embedding
    basis = spots.select(inputs.matrix(adata, decoded if decoded in adata.obsm else embedded))
    basis = np.column_stack([basis, np.ones(len(basis))])
    products: Any = sum(spots.values.genes(columns).map(lambda block, own: own.T @ block, basis))
    fitted = basis.astype(np.float32) @ _weights(basis, products, spots.panels.of_genes(columns))
    values = np.full((adata.n_obs, len(columns)), np.nan, np.float32)
    values[spots.kept] = np.where(spots.measured(columns), np.maximum(fitted, 0), np.nan)
    return pd.DataFrame(values, index=adata.obs_names, columns=spots.genes[columns])


def _weights(basis: Floats, products: Floats, panels: Panels) -> Floats:
    """Each gene's least-squares fit, over the spots that measured it."""
    grams = np.array([basis[rows].T @ basis[rows] for rows in rows_by_group(panels.of_spot)])
    codes, patterns = distinct_rows(panels.genes.T)
    weights = np.empty(products.shape, np.float32)
    for genes, used in zip(rows_by_group(codes), patterns, strict=True):
        weights[:, genes] = np.linalg.lstsq(grams[used].sum(axis=0), products[:, genes], 1e-10)[0]
    return weights
