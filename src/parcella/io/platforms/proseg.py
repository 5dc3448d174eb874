"""proseg: counts without ids, whose rows are those of its table of cells."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.io.assemble import Counts, assemble
from parcella.io.files import TABLE_SUFFIX, ends_in
from parcella.io.platforms.matrix_market import read_mtx
from parcella.io.platforms.signature import CELLS_IN_MICRONS, Platform, read_cells, with_columns
from parcella.io.section_files import SectionFiles
from parcella.io.tables.columns import Columns
from parcella.io.tables.coordinates import positions_of
from parcella.io.tables.count_table import read_count_table
from parcella.io.tables.headed import read_columns

MATRICES = [rf"{kind}[-_]counts({TABLE_SUFFIX}|\.mtx)" for kind in ("expected", "maxpost")]
MATRICES += [r"(?<!expected[-_])(?<!maxpost[-_])counts\.mtx"]
CELLS = rf"cell[-_]metadata{TABLE_SUFFIX}"
AXES = ["centroid_x", "centroid_y"]


def read_proseg(sample: SectionFiles) -> AnnData:
    """A cell that lost all of its voxels has no centroid, and is left out."""
    path = sample.need("expected-counts.csv.gz", *MATRICES)
    table = read_cells(sample.need("cell-metadata.csv.gz, the table of positions,", CELLS), AXES)
    values, genes = _read_counts(path, sample, table)
    shape = (len(values), values.n_genes) if isinstance(values, Matrix) else values.shape
    if shape != (len(table), len(genes)):
        raise InputError(
            f"{path}: it has {shape[0]:,} cells × {shape[1]:,} genes, but "
            f"{len(table):,} cells and {len(genes):,} genes are listed."
        )
    counts = Counts(path, values, table.text("cell"), pd.DataFrame(index=genes))
    placed = table.rows(np.isfinite(table.matrix(AXES, gaps=True).sum(axis=1)))
    positions = positions_of(placed, placed.text("cell"), "cell", axes=AXES)
    return assemble(counts, replace(positions, partial=True), "proseg", **CELLS_IN_MICRONS)


def _read_counts(
    path: Path, sample: SectionFiles, table: Columns
) -> tuple[Sparse | Matrix, list[str]]:
    if ends_in(path, ".mtx"):
        listed = sample.need("gene-metadata.csv.gz", rf"gene[-_]metadata{TABLE_SUFFIX}")
        genes = read_columns(listed, {"gene"}.issubset, "gene").text("gene").to_pylist()
        return read_mtx(path, spots_in_rows=True), genes
    if ends_in(path, ".parquet"):
        named = read_columns(path, bool, "genes")
        return named.matrix(list(named.columns)).tocsr(), list(named.columns)
    counts = read_count_table(path, label_keys=("", "cell"), named_rows=False, may_stream=True)
    if any(not ids.equals(table.text("cell")) for ids in counts.labels.values()):
        raise InputError(f"{path}: its ids are not those of {table.path.name}, in their order.")
    return counts.values, counts.columns


PLATFORM = Platform(
    "|".join(MATRICES), CELLS, read_proseg, with_columns("cell", *AXES), is_distinct=False
)
