"""Match the genes of several sections, by Ensembl id or by symbol."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from parcella.adapters.measured import FEWEST_SHARED
from parcella.adapters.variables import SYMBOL_COLUMNS
from parcella.core.arrays import Ints, Sparse
from parcella.core.errors import InputError
from parcella.io.tables import text

ENSEMBL_ID = r"^(ENS[A-Z]*G\d{6,})(?:\.\d+)?$"
ID_COLUMNS = ("geneids", "geneid", "ensemblid", "ensemblids", "ensembl", "featureid")
FILLERS = {"gene_ids": "", "feature_types": "Gene Expression"}


def match_genes(panels: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[Sparse]]:
    """The genes that any section has, and for each section a matrix that maps its own to them.

    Genes are matched in the way that pairs most: by id, by symbol, or by symbol in any case.
    Columns of a section that match the same gene are summed.
    """
    spellings, listed = _spellings(panels)
    ids = spellings["id"].str.extract(ENSEMBL_ID)[0].astype(object)
    # A section that has only ids borrows their symbols from one that has both.
    symbols, unnamed = spellings["symbol"], spellings["symbol"].str.extract(ENSEMBL_ID)[0].notna()
    symbols = symbols.mask(unnamed, symbols.mask(unnamed).groupby(ids).transform("first"))
    symbols = symbols.where(symbols.notna(), spellings["symbol"])
    by_id = ids.where(ids.notna(), symbols)
    ways = [pd.factorize(keys)[0] for keys in (by_id, symbols, symbols.str.upper())]
    longest = max(range(len(listed)), key=lambda index: len(listed[index]))
    scored = [(way, _overlaps(way, listed, longest)) for way in ways]
    targets, overlaps = max(scored, key=lambda pair: pair[1].sum() - pair[1][longest])
    for index in np.flatnonzero(overlaps < FEWEST_SHARED):
        if 2 * overlaps[index] <= len(set(targets[listed[index]])):
            pair = {list(panels)[i]: symbols[listed[i]] for i in sorted({longest, int(index)})}
            raise too_few_shared(overlaps[index], pair)

    about = {"gene_ids": ids, "feature_types": spellings["type"]}
    var = pd.DataFrame(about).groupby(targets).first().dropna(axis=1, how="all")
    var = var.apply(lambda column: column.where(column.notna(), FILLERS[column.name]))
    var.index = symbols.groupby(targets).first().to_numpy()
    return var, [_selection(targets[own], len(var)) for own in listed]


def named_genes(var: pd.DataFrame) -> pd.DataFrame:
    """Only what `match_genes` reads: symbols in the index, and ids."""
    return pd.DataFrame({"gene_ids": _column(var, ID_COLUMNS)}, _column(var, SYMBOL_COLUMNS))


def too_few_shared(n_shared: int, genes: Mapping[str, pd.Series | pd.Index]) -> InputError:
    """The error that shows how two sections name their genes."""
    lists = " and ".join(
        f"{section!r} has {len(names):,} ({', '.join(list(names)[:8])}, …)"
        for section, names in genes.items()
    )
    return InputError(f"The sections share too few genes ({n_shared}): {lists}.")


def _spellings(panels: Mapping[str, pd.DataFrame]) -> tuple[pd.DataFrame, list[Ints]]:
    """Each distinct way in which a gene is listed, and which of them each section lists.

    Sections repeat the same names, so the slow work on text is done once for each.
    """
    places: dict[tuple[str, str, str | None], int] = {}
    listed: list[Ints] = []
    for var in panels.values():
        types = var["feature_types"].astype(str) if "feature_types" in var else [None] * len(var)
        rows = zip(_column(var, ID_COLUMNS), _column(var, SYMBOL_COLUMNS), types, strict=True)
        listed.append(np.array([places.setdefault(row, len(places)) for row in rows], np.int32))
    return pd.DataFrame(list(places), columns=["id", "symbol", "type"], dtype=object), listed


def _column(var: pd.DataFrame, keys: tuple[str, ...]) -> np.ndarray:
    """The first of these columns, filled up from the index."""
    names = var.index.to_numpy(object)
    column = next((name for key in keys for name in var if text.key(str(name)) == key), None)
    if column is None:
        return names
    given = var[column].astype(object).where(var[column].notna(), "").astype(str).to_numpy(object)
    return np.where(given != "", given, names)


def _overlaps(targets: Ints, listed: list[Ints], longest: int) -> Ints:
    """How many genes each section has in common with the one that lists most."""

    def has(own: Ints) -> np.ndarray:
        return np.bincount(targets[own], minlength=len(targets)) > 0

    most = has(listed[longest])
    return np.array([(has(own) & most).sum() for own in listed])


def _selection(targets: Ints, n_genes: int) -> Sparse:
    rows = np.arange(len(targets) + 1, dtype=np.int32)
    entries = np.ones(len(targets), np.float32), targets.astype(np.int32), rows
    return sparse.csr_array(entries, (len(targets), n_genes))
