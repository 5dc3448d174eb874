"""The columns of an AnnData: what each is called, and which are genes."""

import re

import numpy as np
import pandas as pd

from parcella.core.arrays import Mask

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
    genes = np.array([not NOT_A_GENE.match(name) for name in symbols(var).tolist()], bool)
    if (
        "feature_types" in var
        and (expressed := var["feature_types"].isin(["Gene Expression"])).any()
    ):
        genes &= expressed.to_numpy() | var["feature_types"].isna().to_numpy()
    return genes


def indexed(table: pd.DataFrame) -> pd.DataFrame:
    """SeuratDisk leaves a table's names in a column `_index`, which anndata refuses to write."""
    return table.set_index("_index").rename_axis(None) if "_index" in table else table
