"""Stereo-seq GEM files: a row for each gene at each point, summed into bins or cells."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from anndata import AnnData
from scipy import sparse

from parcella.core.arrays import Ints
from parcella.core.errors import InputError
from parcella.io.assemble import Counts, Positions, assemble, entry_of
from parcella.io.files import ends_in, open_utf8, reading
from parcella.io.limits import check_size
from parcella.io.tables import text

COUNT_COLUMNS = ("midcount", "midcounts", "umicount", "umicounts")
PITCH_MICRONS = 0.5
DEFAULT_BIN = 50
PIECE_BYTES = 1 << 25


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
    keys = [text.key(name) for name in layout.header]
    if bin_size == "cells" and "cellid" not in keys:
        raise InputError(f"{path}: it has no segmented cells (no column CellID).")
    by_cell = "cellid" in keys and not isinstance(bin_size, int)
    stated = re.search(r"#BinSize=(\d+)", "".join(text.first_lines(path)[: layout.skipped]))
    finest = int(stated[1]) if stated else 1
    side = bin_size if isinstance(bin_size, int) else finest * -(-DEFAULT_BIN // finest)
    if side % finest:
        raise InputError(f"{path}: its bins of {finest} points do not make up bins of {side}.")

    names: dict[str, str] = {}
    with reading(path):
        parts = list(_parts(layout, keys, None if by_cell else side, finest, names))
    if not parts:
        raise InputError(f"{path}: there are no rows under the header.")
    units, genes, values, *points = (np.concatenate(column) for column in zip(*parts, strict=True))
    del parts
    rows, units = pd.factorize(units, sort=True)
    check_size(path, len(units), len(names), len(values))
    matrix = sparse.csr_array((values, (rows.astype(np.int32), genes)), (len(units), len(names)))
    if by_cell:
        sums = np.column_stack([np.bincount(rows, axis * values) for axis in points])
        centres = sums / np.maximum(np.bincount(rows, values), 1)[:, None]
        ids = pa.array(units).cast(pa.string())
    else:
        corners = np.column_stack([units >> 32, units & 0xFFFFFFFF]) * side
        centres = corners + side / 2
        ids = pc.binary_join_element_wise(*(pa.array(a).cast(pa.string()) for a in corners.T), "_")
    var = pd.DataFrame({"gene_ids": list(names)}, index=list(names.values()))
    adata = assemble(
        Counts(path, matrix, ids, var),
        Positions(path, ids, centres, in_tissue=units != 0 if by_cell else None),
        "Stereo-seq",
        microns_per_pixel=PITCH_MICRONS,
        spot_diameter_fullres=10 / PITCH_MICRONS if by_cell else float(side),
    )
    entry_of(adata)["metadata"]["bin_size"] = "cells" if by_cell else side
    return adata


def _parts(
    layout: text.Layout, keys: list[str], side: int | None, finest: int, names: dict[str, str]
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each block: the bin or cell, gene and count of its rows, and for cells x and y.

    `names` gains each new gene id, with its symbol.
    """
    count = next(key for key in keys if key in COUNT_COLUMNS)
    symbol = "genename" if "genename" in keys else "geneid"
    types = dict.fromkeys(["geneid", symbol], pa.dictionary(pa.int32(), pa.string()))
    types |= {"x": pa.int32(), "y": pa.int32(), count: pa.float32()}
    types |= {} if side else {"cellid": pa.int64()}
    for block in _blocks(layout, keys, types):
        x, y, values = (block[key].to_numpy() for key in ("x", "y", count))
        if min(x.min(), y.min()) < 0:
            raise InputError(f"{layout.path}: it has negative coordinates, which no chip has.")
        if finest > 1 and ((x % finest).any() or (y % finest).any()):
            x, y = x * finest, y * finest  # older files number the bins, not the points
        genes = _gene_numbers(block["geneid"], block[symbol], names)
        if side:
            yield (x // side).astype(np.int64) << 32 | y // side, genes, values
        else:
            yield block["cellid"].to_numpy(), genes, values, x, y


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
