"""Baysor: counts as Loom, text or HDF5, with its statistics of the cells."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData
from scipy import sparse

from parcella.adapters.scratch import stacked
from parcella.core.errors import InputError
from parcella.io.assemble import Counts, assemble
from parcella.io.files import HDF5_COMPLAINTS, TABLE_SUFFIX, ends_in, reading, seekable
from parcella.io.limits import check_size
from parcella.io.platforms import tenx
from parcella.io.platforms.signature import Platform, read_cells, with_columns
from parcella.io.section_files import SectionFiles
from parcella.io.stores.hdf5 import check_claims
from parcella.io.tables.coordinates import positions_of
from parcella.io.tables.count_table import read_count_table

MATRICES = [r"counts\.loom", r"counts\.tsv", r"(?<!cell_)feature_matrix\.h5"]
CELLS = [rf"cell_stats{TABLE_SUFFIX}", r"cells\.parquet"]
AXES = ["x", "y"]
BLOCK_VALUES = 1 << 24


def read_baysor(sample: SectionFiles) -> AnnData:
    """The coordinates are in the unit of the molecules that Baysor was given."""
    path = sample.need("segmentation_counts.loom", *MATRICES)
    cells = sample.need("segmentation_cell_stats.csv, the table of positions,", *CELLS)
    table = read_cells(cells, AXES)
    positions = positions_of(table, table.text("cell"), "cell", axes=AXES)
    return assemble(_read_counts(path), positions, "Baysor")


def _read_counts(path: Path) -> Counts:
    if tenx.is_matrix(path):
        return tenx.read_matrix(path)
    if ends_in(path, ".loom"):
        return read_loom(path)
    table = read_count_table(path)
    genes, cells = table.rows, pa.array(table.columns)
    return Counts(path, table.values.T, cells, pd.DataFrame(index=genes.to_pandas()))


def read_loom(path: Path) -> Counts:
    """Loom holds a dense matrix of genes × cells."""
    with reading(path, *HDF5_COMPLAINTS), h5py.File(seekable(path)) as file:
        check_claims(path, file)
        matrix = file["matrix"]
        genes, cells = (file[f"{side}_attrs/Name"].asstr()[()] for side in ("row", "col"))
        if matrix.shape != (len(genes), len(cells)) or not matrix.size:
            raise InputError(f"{path}: its matrix does not fit its lists of genes and cells.")
        check_size(path, len(cells), len(genes))
        step = max(1, BLOCK_VALUES // len(genes))
        values = stacked(
            sparse.csr_array(matrix[:, start : start + step].T, dtype=np.float32)
            for start in range(0, len(cells), step)
        )
    return Counts(path, values, pa.array(cells), pd.DataFrame(index=genes))


PLATFORM = Platform(
    "|".join(MATRICES),
    "|".join(CELLS),
    read_baysor,
    with_columns("cell", *AXES, "n_transcripts"),
    is_distinct=False,
)
