"""Stereo-seq GEM files: a row for each gene at each point, summed into bins or cells."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from anndata import AnnData

from parcella.core.errors import InputError
from parcella.io.assemble import Counts, Positions, state
from parcella.io.files import ends_in, reading
from parcella.io.platforms import stereoseq
from parcella.io.platforms.gem_rows import COUNT_COLUMNS, first_row, read_parts
from parcella.io.tables import text

CELL_COLUMNS = ("cellid", "cell", "label")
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
    header = "".join(text.first_lines(path)[: layout.skipped - 1])
    cell = None if isinstance(bin_size, int) else _cell_column(layout)
    if bin_size == "cells" and cell is None:
        raise InputError(f"{path}: it has no segmented cells (no column CellID or label).")
    finest = int(stated[1]) if (stated := re.search(r"#BinSize=([1-9]\d*)", header)) else 1
    side = stereoseq.bin_side(path, bin_size, finest)
    pitch = stereoseq.pitch_of(header, path.name)

    names: dict[str, str] = {}
    with reading(path):
        parts = read_parts(layout, cell, side, finest, names)
        matrix, units, extents = stereoseq.summed(path, parts, names)
    var = pd.DataFrame({"gene_ids": list(names)}, index=list(names.values()))
    if cell is None:
        bins = stereoseq.bin_positions(path, units, side)
        return stereoseq.section(Counts(path, matrix, bins.spots, var), bins, side, pitch)
    centres, radii = extents[:, :2], extents[:, 2]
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


def _cell_column(layout: text.Layout) -> str | None:
    """The key of the column that numbers the cells. A `label` may also be a region's name."""
    row = first_row(layout)
    return next((key for key in CELL_COLUMNS if re.match(text.NUMBER, row.get(key, ""))), None)
