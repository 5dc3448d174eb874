"""The columns of an AnnData: what each is called, and which are genes that a study can use."""

import re
from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.schema import MEASURED_KEY
from parcella.core.arrays import Mask, Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix

NOT_A_GENE = re.compile(
    r"blank[-_. ]?\d|neg(prb|ative|control|probe)|systemcontrol|falsecode"
    r"|(unassigned|deprecated)codeword|antisense_|intergenic_region|(grand )?totals?$",
    re.IGNORECASE,
)
ENSEMBL_ID = r"ENS[A-Z]*G\d{6,}"
SYMBOL_COLUMNS = ("genesymbols", "genesymbol", "symbol", "genename", "genenames", "featurename")


def symbol_column(var: pd.DataFrame) -> str | None:
    """The column that holds the symbols, if most genes are named by their Ensembl id."""
    spelled = {re.sub(r"[\W_]", "", str(name).lower()): name for name in var}
    column = next((spelled[key] for key in SYMBOL_COLUMNS if key in spelled), None)
    by_id = column is not None and 2 * var.index.astype(str).str.match(ENSEMBL_ID).sum() > len(var)
    return column if by_id else None


def symbols(var: pd.DataFrame) -> pd.Index:
    """What to call each gene in tables and figures. Several ids may share a symbol."""
    names = var.index.astype(object).fillna("nan").astype(str)
    if (column := symbol_column(var)) is None:
        return names
    given = var[column].astype(object).fillna("").astype(str).to_numpy()
    # CELLxGENE appends the id to a symbol that several genes share.
    shown = pd.Index(given).str.replace(rf"_{ENSEMBL_ID}$", "", regex=True)
    return shown.where(shown != "", names)


def is_gene(var: pd.DataFrame) -> Mask:
    """False for control probes, and for other kinds of feature that are listed beside genes."""
    genes = ~np.asarray(symbols(var).str.match(NOT_A_GENE), bool)
    if (
        "feature_types" in var
        and (expressed := var["feature_types"].isin(["Gene Expression"])).any()
    ):
        genes &= expressed.to_numpy() | var["feature_types"].isna().to_numpy()
    return genes


def usable_genes(adata: AnnData, sections: Iterable[str]) -> Mask:
    """The columns that can be features: genes that all of the named sections measured."""
    usable, measured = is_gene(adata.var), adata.varm.get(MEASURED_KEY)
    if isinstance(measured, pd.DataFrame):
        usable &= measured.loc[:, measured.columns.isin(list(sections))].to_numpy(bool).all(axis=1)
    return usable


def gene_counts(adata: AnnData, layer: str | None = None, values: str | None = None) -> Matrix:
    """The counts that an analysis reads. Columns that are not genes are empty."""
    counts = inputs.counts(adata, layer, values)
    if counts.n_values == 0:
        raise InputError("There are no counts: all values are zero.")
    return only_columns(counts, is_gene(adata.var))


def only_columns(counts: Matrix, kept: Mask) -> Matrix:
    """With the other columns emptied, so that each keeps its number."""
    return counts if kept.all() else counts.then(partial(_emptied, kept))


def _emptied(kept: Mask, block: Sparse) -> Sparse:
    block = block.copy()
    block.data *= kept[block.indices]
    block.eliminate_zeros()
    return block
