"""Expression with the noise of single spots taken out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.biology.labelled import Labelled
from parcella.core.errors import InputError

MOST_VALUES = 2**31


def denoise(
    adata: AnnData, genes: str | Sequence[str] | None = None, *, key: str = "domain"
) -> pd.DataFrame:
    """Denoised log-normalised expression: (spots, genes), NaN for masked spots.

    HAST decodes principal components; least squares maps them back to each gene, chosen for
    training or not. For the other methods the embedding takes the decoder's place. Use the
    values for pictures: they are smoothed, so tests on them overstate their evidence.

    Examples
    --------
    >>> parcella.find_domains(adata, method="hast")
    >>> parcella.denoise(adata, ["MBP", "PCP4"])
    """
    spots = Labelled(adata, key)
    columns = np.arange(adata.n_vars) if genes is None else inputs.gene_columns(adata, genes)
    if adata.n_obs * len(columns) > MOST_VALUES:
        raise InputError(f"{adata.n_obs} spots × {len(columns)} genes is too many: name the genes.")
    decoded, embedded = spots.stored.keys.reconstruction, spots.stored.keys.embedding
    basis = spots.select(inputs.matrix(adata, decoded if decoded in adata.obsm else embedded))
    basis = np.column_stack([basis, np.ones(len(basis))])
    products = sum(spots.values.genes(columns).map(lambda block, own: own.T @ block, basis))
    weights = np.linalg.lstsq(basis.T @ basis, products, rcond=1e-10)[0]
    values = np.full((adata.n_obs, len(columns)), np.nan, np.float32)
    values[spots.kept] = np.maximum(basis.astype(np.float32) @ weights.astype(np.float32), 0)
    return pd.DataFrame(values, index=adata.obs_names, columns=adata.var_names[columns])
