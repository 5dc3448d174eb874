"""The rows of a GEM file, parsed in blocks."""

import io
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from parcella.core.arrays import Ints
from parcella.core.errors import InputError
from parcella.io.files import open_utf8
from parcella.io.platforms import stereoseq
from parcella.io.tables import text

COUNT_COLUMNS = ("midcount", "midcounts", "umicount", "umicounts")
PIECE_BYTES = 1 << 25


def first_row(layout: text.Layout) -> dict[str, str]:
    line = next(filter(str.strip, text.first_lines(layout.path)[layout.skipped :]), "")
    return dict(zip(map(text.key, layout.header), text.cells(line, layout.separator), strict=False))


def read_parts(
    layout: text.Layout, cell: str | None, side: int, finest: int, names: dict[str, str]
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each block: the bin or cell, gene and count of its rows, and for cells x and y.

    `names` gains each new gene id, with its symbol.
    """
    keys = list(map(text.key, layout.header))
    count = next(key for key in keys if key in COUNT_COLUMNS)
    symbol = "genename" if "genename" in keys else "geneid"
    types = dict.fromkeys(["geneid", symbol], pa.dictionary(pa.int32(), pa.string()))
    # Whole numbers are parsed faster, but pandas and R also write them as 7.0.
    first = first_row(layout)
    types |= {
        axis: pa.int32() if first.get(axis, "").isdecimal() else pa.float64() for axis in "xy"
    }
    types |= {count: pa.float32()}
    types |= {cell: pa.float64()} if cell else {}
    for block in _blocks(layout, keys, types):
        x, y = (block[axis].cast(pa.int32()).to_numpy() for axis in "xy")
        values = block[count].to_numpy()
        x, y = stereoseq.in_points(layout.path, x, y, finest)
        genes = _gene_numbers(block["geneid"], block[symbol], names)
        if text.TOTAL.fullmatch(block["geneid"][-1].as_py()):
            raise InputError(f"{layout.path}: it has a row of totals. Remove that row.")
        if cell:
            yield block[cell].cast(pa.int64()).to_numpy(), genes, values, x, y
        else:
            yield stereoseq.bin_of(x, y, side), genes, values


def _blocks(layout: text.Layout, keys: list[str], types: dict) -> Iterator[pa.RecordBatch]:
    """Arrow's own streaming reader parses on one core, so it is given whole lines in pieces."""
    with io.BufferedReader(open_utf8(layout.path)) as file:
        list(islice(file, layout.skipped))
        while (piece := file.read(PIECE_BYTES) + file.readline()).strip():
            table = pa.csv.read_csv(
                pa.BufferReader(piece),
                pa.csv.ReadOptions(column_names=keys, block_size=PIECE_BYTES // 8),
                pa.csv.ParseOptions(delimiter=layout.separator),
                pa.csv.ConvertOptions(
                    column_types=types, include_columns=list(types), null_values=[]
                ),
            )
            yield from filter(len, table.to_batches())


def _gene_numbers(ids: pa.DictionaryArray, symbols: pa.Array, names: dict[str, str]) -> Ints:
    codes = ids.indices.to_numpy()
    a_row = np.empty(len(ids.dictionary), dtype=np.int64)
    a_row[codes] = np.arange(len(codes))
    seen = ids.dictionary.to_pylist()
    names.update(zip(seen, symbols.take(a_row).cast(pa.string()).to_pylist(), strict=True))
    return pd.Index(list(names)).get_indexer(seen).astype(np.int32)[codes]
