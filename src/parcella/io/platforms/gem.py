"""Stereo-seq GEM files: a row for each gene at each point, summed into bins or cells."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from anndata import AnnData

from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.io.assemble import Counts, Positions, state
from parcella.io.files import ends_in, open_utf8, reading
from parcella.io.platforms import stereoseq
from parcella.io.tables import text

COUNT_COLUMNS = ("midcount", "midcounts", "umicount", "umicounts")
CELL_COLUMNS = ("cellid", "cell", "label")
PIECE_BYTES = 1 << 25
#: The root mean square distance of a cell's molecules from its centre is far less, in points.
LARGEST_CELL = 100


def is_gem(path: Path) -> bool:
    """Archives also hold GEM tables under the name of any text table."""
    return ends_in(path, ".gem") or (ends_in(path, ".tsv", ".txt", ".csv") and bool(_layout(path)))


def _layout(path: Path) -> text.Layout | None:
    return text.find_header(
        path, lambda keys: {"geneid", "x", "y"} <= keys and not keys.isdisjoint(COUNT_COLUMNS)
    )


def read_gem(path: Path, bin_size: int | str | None = None) -> AnnData:
    """Segmented cells if the file has them, else square bins of `bin_size` points a side."""
    if (layout := _layout(path)) is None:
        raise InputError(f"{path}: there is no header with geneID, x, y and MIDCount.")
    lines = text.first_lines(path)
    header = "".join(lines[: layout.skipped - 1])
    cell = None if isinstance(bin_size, int) else _cell_column(layout, lines)
    if bin_size == "cells" and cell is None:
        raise InputError(f"{path}: it has no segmented cells (no column CellID or label).")
    finest = int(stated[1]) if (stated := re.search(r"#BinSize=([1-9]\d*)", header)) else 1
    side = stereoseq.bin_side(path, bin_size, finest)
    pitch = stereoseq.pitch_of(header, path.name)

    names: dict[str, str] = {}
    with reading(path):
        units, genes, values, *points = stereoseq.joined(
            path, _parts(layout, cell, side, finest, names)
        )
    matrix, units, rows = stereoseq.summed(path, units, genes, values, len(names))
    var = pd.DataFrame({"gene_ids": list(names)}, index=list(names.values()))
    if cell is None:
        bins = stereoseq.bin_positions(path, units, side)
        return stereoseq.section(Counts(path, matrix, bins.spots, var), bins, side, pitch)
    centres, radii = _extents(rows, values, points)
    if bin_size is None and np.median(radii) > LARGEST_CELL:  # the labels are of regions
        return read_gem(path, side)
    ids, is_cell = pa.array(units).cast(pa.string()), units > 0
    # Where the cells are numbered from 0, the first is as compact as the others.
    numbered = (1 in units or "CellBin" in header) and is_cell.any()
    is_cell |= (units == 0) & (numbered and radii <= 2 * radii[is_cell].max())
    cells = Positions(path, ids, centres, in_tissue=is_cell)
    adata = stereoseq.section(Counts(path, matrix, ids, var), cells, None, pitch)
    if 0 in units:
        kept = "a cell, being as compact as the rest" if "0" in adata.obs_names else "background"
        state(adata, f"{path.name}: cell 0 is taken for {kept}.")
    return adata


def _cell_column(layout: text.Layout, lines: list[str]) -> str | None:
    """The key of the column that numbers the cells. A `label` may also be a region's name."""
    first = next(filter(str.strip, lines[layout.skipped :]), "")
    row = dict(zip(map(text.key, layout.header), text.cells(first, layout.separator), strict=False))
    return next((key for key in CELL_COLUMNS if re.match(text.NUMBER, row.get(key, ""))), None)


def _extents(rows: Ints, values: Floats, points: list[Ints]) -> tuple[Floats, Floats]:
    """The centre of each cell's molecules, and their root mean square distance from it."""
    totals = np.maximum(np.bincount(rows, values), 1)
    centres, squares = [], np.zeros(len(totals))
    for axis in points:
        weighted = np.multiply(axis, values, dtype=np.float64)
        centres.append(np.bincount(rows, weighted) / totals)
        weighted *= axis
        squares += np.bincount(rows, weighted) / totals - centres[-1] ** 2
    return np.column_stack(centres), np.sqrt(squares.clip(0))


def _parts(
    layout: text.Layout, cell: str | None, side: int, finest: int, names: dict[str, str]
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each block: the bin or cell, gene and count of its rows, and for cells x and y.

    `names` gains each new gene id, with its symbol.
    """
    keys = list(map(text.key, layout.header))
    count = next(key for key in keys if key in COUNT_COLUMNS)
    symbol = "genename" if "genename" in keys else "geneid"
    types = dict.fromkeys(["geneid", symbol], pa.dictionary(pa.int32(), pa.string()))
    types |= {"x": pa.int32(), "y": pa.int32(), count: pa.float32()}
    types |= {cell: pa.float64()} if cell else {}  # pandas writes a label as 7.0
    for block in _blocks(layout, keys, types):
        x, y, values = (block[key].to_numpy() for key in ("x", "y", count))
        x, y = stereoseq.in_points(layout.path, x, y, finest)
        genes = _gene_numbers(block["geneid"], block[symbol], names)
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
