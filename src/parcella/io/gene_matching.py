"""Match the genes of several sections, by Ensembl id or by symbol."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.io.tables import text

ENSEMBL_ID = r"^(ENS[A-Z]*G\d{6,})(?:\.\d+)?$"
ID_COLUMNS = ("geneids", "geneid", "ensemblid", "ensemblids", "ensembl", "featureid")
SYMBOL_COLUMNS = ("genesymbols", "genesymbol", "symbol", "genename", "genenames", "featurename")
FEWEST_SHARED = 10


def match_genes(panels: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[Sparse]]:
    """The genes that all sections have, and for each section a matrix that maps its own to them.

    Genes are matched in the way that keeps most: by id, by symbol, or by symbol in any case.
    Columns of a section that match the same gene are summed.
    """
    ids = [_ids(var) for var in panels.values()]
    symbols = [_column(var, SYMBOL_COLUMNS) for var in panels.values()]
    pairs = pd.DataFrame({"id": np.concatenate(ids), "symbol": np.concatenate(symbols)})
    pairs = pairs.drop_duplicates().dropna()
    # A section that has only ids borrows their symbols from one that has both.
    symbol_of = pairs[~pairs.symbol.str.match(ENSEMBL_ID.replace("(ENS", "(?:ENS"))]
    symbol_of = symbol_of.drop_duplicates("id").set_index("id").symbol
    symbols = [
        names.where(names.str.extract(ENSEMBL_ID)[0].isna(), own.map(symbol_of)).fillna(names)
        for names, own in zip(symbols, ids, strict=True)
    ]
    by_id = [own.fillna(names) for own, names in zip(ids, symbols, strict=True)]
    ways = [by_id, symbols, [names.str.upper() for names in symbols]]
    keys, shared = max(((way, _shared(way)) for way in ways), key=lambda pair: len(pair[1]))
    if len(shared) < min(FEWEST_SHARED, *(names.nunique() for names in symbols)):
        raise InputError(_too_few(list(panels), symbols, len(shared)))

    first = ~keys[0].duplicated() & keys[0].isin(shared)
    var = pd.DataFrame(index=symbols[0][first].to_numpy())
    if ids[0][first].notna().all():
        var["gene_ids"] = ids[0][first].to_numpy()
    return var, [_selection(shared.get_indexer(own), len(shared)) for own in keys]


def named_genes(var: pd.DataFrame) -> pd.DataFrame:
    """Only what `match_genes` reads: symbols in the index, and ids."""
    return pd.DataFrame(
        {"gene_ids": _column(var, ID_COLUMNS).to_numpy()}, _column(var, SYMBOL_COLUMNS)
    )


def _column(var: pd.DataFrame, keys: tuple[str, ...]) -> pd.Series:
    """The first of these columns, filled up from the index."""
    names = pd.Series(var.index, dtype=object)
    column = next((name for key in keys for name in var if text.key(str(name)) == key), None)
    if column is None:
        return names
    given = pd.Series(var[column].to_numpy(), dtype=object)
    return given.where(given.notna() & (given != ""), names).astype(str)


def _ids(var: pd.DataFrame) -> pd.Series:
    """Ensembl ids without their version; missing where a gene has none."""
    return _column(var, ID_COLUMNS).str.extract(ENSEMBL_ID)[0].astype(object)


def _shared(keys: list[pd.Series]) -> pd.Index:
    return reduce(lambda kept, own: kept[kept.isin(own)], keys[1:], pd.Index(keys[0].unique()))


def _selection(targets: np.ndarray, n_shared: int) -> Sparse:
    rows = np.flatnonzero(targets >= 0).astype(np.int32)
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows, np.int32(targets[rows]))), (len(targets), n_shared))


def _too_few(sections: list[str], symbols: list[pd.Series], n_shared: int) -> str:
    upper = [set(names.str.upper()) for names in symbols]
    odd = min(range(1, len(upper)), key=lambda i: len(upper[0] & upper[i]))
    lists = [
        f"{sections[i]!r} has {len(symbols[i]):,} ({', '.join(symbols[i][:8])}, …)"
        for i in (0, odd)
    ]
    return f"The sections share too few genes ({n_shared}): {lists[0]} and {lists[1]}."
