"""Stereo-seq GEF files, which are HDF5: the counts at the chip's points, or of its cells."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData
from scipy import sparse

from parcella.adapters.regrouping import genes_of_entries
from parcella.adapters.scratch import stacked
from parcella.core.arrays import Ints, Sparse, blocks
from parcella.core.errors import InputError
from parcella.io.assemble import Counts, Positions
from parcella.io.files import HDF5_COMPLAINTS, reading, seekable
from parcella.io.limits import check_claim, check_size
from parcella.io.platforms import stereoseq

BLOCK_CELLS = 1 << 14


def read_gef(path: Path, bin_size: int | str | None = None) -> AnnData:
    """Segmented cells if the file has them, else square bins of `bin_size` points a side."""
    with reading(path, *HDF5_COMPLAINTS), h5py.File(seekable(path)) as file:
        sizes = [int(name[3:]) for name in file.get("geneExp", ()) if name[3:].isdecimal()]
        if "cellBin" in file and not isinstance(bin_size, int):
            return _read_cells(path, file)
        if bin_size == "cells":
            raise InputError(
                f"{path}: it has no segmented cells; SAW writes those to .cellbin.gef."
            )
        if not sizes:
            raise InputError(f"{path}: it has no counts in bins; SAW writes those to .tissue.gef.")
        return _read_bins(path, file, min(sizes), stereoseq.bin_side(path, bin_size, min(sizes)))


def _read_bins(path: Path, file: h5py.File, finest: int, side: int) -> AnnData:
    """The entries are sorted by gene, and the table of genes says where each gene's begin."""
    entries = _table(path, file, f"geneExp/bin{finest}/expression", "x", "y", "count")
    table = _table(path, file, f"geneExp/bin{finest}/gene", "offset")[()]
    starts = np.append(table["offset"].astype(np.int64), len(entries))
    if starts[0] != 0 or (np.diff(starts) < 0).any():
        raise InputError(f"{path}: it is damaged: its genes do not fit its counts.")
    check_size(path, 0, len(table), len(entries))
    matrix, bins, _ = stereoseq.summed(path, _parts(path, entries, starts, finest, side), table)
    positions = stereoseq.bin_positions(path, bins, side)
    counts = Counts(path, matrix, positions.spots, _genes(path, table))
    return stereoseq.section(counts, positions, side, _pitch(path, file, entries))


def _parts(
    path: Path, entries: h5py.Dataset, starts: Ints, finest: int, side: int
) -> Iterator[tuple[np.ndarray, ...]]:
    for rows, genes in genes_of_entries(starts):
        block = entries[rows]
        x, y = stereoseq.in_points(path, block["x"], block["y"], finest)
        yield stereoseq.bin_of(x, y, side), genes, block["count"].astype(np.float32)


def _read_cells(path: Path, file: h5py.File) -> AnnData:
    """Every row is a cell, also number 0: the background has none."""
    cells = _table(path, file, "cellBin/cell", "x", "y", "offset")[()]
    entries = _table(path, file, "cellBin/cellExp", "geneID", "count")
    genes = _genes(path, _table(path, file, "cellBin/gene")[()])
    check_size(path, len(cells), len(genes), len(entries))
    starts = np.append(cells["offset"].astype(np.int64), len(entries))
    values = stacked(
        _rows(path, entries, starts[rows.start : rows.stop + 1], len(genes))
        for rows in blocks(len(cells), BLOCK_CELLS) or [slice(0, 0)]
    )
    numbers = cells["id"].astype(np.int64) if "id" in cells.dtype.names else np.arange(len(cells))
    ids = pa.array(numbers).cast(pa.string())
    others = pd.DataFrame({n: cells[n] for n in ("area", "dnbCount") if n in cells.dtype.names})
    centres = np.column_stack([cells["x"], cells["y"]]).astype(np.float64)
    positions = Positions(path, ids, centres, others)
    return stereoseq.section(Counts(path, values, ids, genes), positions, None, _pitch(path, file))


def _rows(path: Path, entries: h5py.Dataset, starts: Ints, n_genes: int) -> Sparse:
    block = entries[starts[0] : starts[-1]]
    arrays = block["count"].astype(np.float32), block["geneID"].astype(np.int32), starts - starts[0]
    with reading(path, ValueError):
        values = sparse.csr_array(arrays, (len(starts) - 1, n_genes))
        values.check_format()  # an index out of range would crash whatever used the matrix
    values.sum_duplicates()
    return values


def _table(path: Path, file: h5py.File, name: str, *fields: str) -> h5py.Dataset:
    table = file.get(name)
    if not (isinstance(table, h5py.Dataset) and set(fields) <= set(table.dtype.names or ())):
        raise InputError(f"{path}: it has no table {name} with the fields {list(fields)}.")
    check_claim(path, table.nbytes)
    return table


def _genes(path: Path, table: np.ndarray) -> pd.DataFrame:
    """Older files have one name for a gene, and newer ones an id and a symbol."""
    fields = [name for name in ("geneID", "gene", "geneName") if name in (table.dtype.names or ())]
    if not fields:
        raise InputError(f"{path}: its genes have no names.")
    ids, symbols = (pd.Index([name.decode() for name in table[fields[i]]]) for i in (0, -1))
    return pd.DataFrame({"gene_ids": ids}, index=symbols.where(symbols != "", ids))


def _pitch(path: Path, file: h5py.File, *more: h5py.Dataset) -> tuple[int, str]:
    for part in *more, file:
        if (stated := np.ravel(part.attrs.get("resolution", 0))[0]) > 0:
            return int(stated), ""
    return stereoseq.pitch_of(str(file.attrs.get("sn", "")), path.name)
