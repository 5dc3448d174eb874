"""Known markers of cell types, from a table with a row for each gene or for each type."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

import pandas as pd

from parcella.core.errors import InputError
from parcella.io.files import ends_in
from parcella.io.tables.headed import read_columns
from parcella.io.tables.text import key

# As Seurat, scanpy, PanglaoDB, CellMarker and ScType head their columns.
TYPE_COLUMNS = ("celltype", "cellname", "cluster", "group", "type", "name", "label")
GENE_COLUMNS = (
    *("gene", "genes", "officialgenesymbol", "genesymbol", "symbol"),
    *("marker", "markers", "names", "genesymbolmore1"),
)


def marker_lists(
    source: pd.DataFrame | Mapping[str, Iterable[str]] | str | PathLike[str],
) -> Mapping[str, Iterable[str]] | Path:
    """Each type's genes. A GMT file is left to the reader of gene sets."""
    if isinstance(source, Mapping):
        return {
            name: [genes] if isinstance(genes, str) else genes for name, genes in source.items()
        }
    if isinstance(source, pd.DataFrame):
        table = source
    elif ends_in(Path(source), ".gmt", ".gmt.txt"):
        return Path(source)
    else:
        read = read_columns(Path(source), _is_header, "the columns cell_type and gene")
        table = pd.DataFrame({name: read.text(name).to_pylist() for name in read.columns})
    spelled = {key(str(name)): name for name in table}
    if not _is_header(set(spelled)):
        raise InputError(f"A marker table needs the columns cell_type and gene, not {list(table)}.")
    columns = [
        next(spelled[k] for k in keys if k in spelled) for keys in (TYPE_COLUMNS, GENE_COLUMNS)
    ]
    lists: dict[str, list[str]] = {}
    for name, genes in table[columns].dropna().astype(str).itertuples(index=False):
        if name.strip():
            lists.setdefault(name.strip(), []).extend(re.findall(r"[^\s,;]+", genes))
    return lists


def _is_header(keys: set[str]) -> bool:
    return not (keys.isdisjoint(TYPE_COLUMNS) or keys.isdisjoint(GENE_COLUMNS))
