"""Any table of counts with a table of coordinates: Slide-seq, steinbock and the rest."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.core.errors import InputError
from parcella.io.assemble import Counts, Positions, assemble, loosely
from parcella.io.files import ends_in, is_table
from parcella.io.platforms import tenx
from parcella.io.platforms.baysor import read_loom
from parcella.io.tables import st_arrays
from parcella.io.tables.cell_table import read_cell_table
from parcella.io.tables.column_names import ID_COLUMNS, SHAPE, has_axes
from parcella.io.tables.columns import Columns
from parcella.io.tables.coordinates import axes_of, holds_coordinates, positions_of, scale_of
from parcella.io.tables.count_table import read_count_table
from parcella.io.tables.headed import peek, read_columns
from parcella.io.tables.marker_columns import read_markers


def may_hold_counts(path: Path) -> bool:
    return path.is_file() and (is_table(path) or tenx.is_matrix(path) or ends_in(path, ".loom"))


def read_tables(counts_file: Path, coordinates_file: Path | None) -> AnnData:
    """The spots are on whichever side of the counts has the ids of the coordinates."""
    if coordinates_file is None or _are_one(counts_file, coordinates_file):
        return _read_alone(counts_file)
    sides = sides_of(counts_file)
    grids = [side for side in sides if st_arrays.are_grid_names(side.spots)]
    table = read_columns(coordinates_file, has_axes, "coordinates, such as x and y")
    counts, positions = _pair(grids or sides, table, partial=bool(grids))
    platform = st_arrays.platform_of(counts.spots) if grids else "table"
    return assemble(counts, positions, platform, **scale_of(table))


def _are_one(first: Path, second: Path) -> bool:
    return second.exists() and first.samefile(second)


def _read_alone(path: Path) -> AnnData:
    if peek(path, has_axes) is not None:
        return read_cell_table(path)
    for side in sides_of(path) if st_arrays.may_name_a_grid(path) else ():
        if st_arrays.are_grid_names(side.spots):
            return st_arrays.on_grid(side)
    raise InputError(
        f"{path}: the table of coordinates for these counts is missing. If this is a "
        "sample sheet, it needs a column 'path'."
    )


def sides_of(path: Path) -> list[Counts]:
    """The counts in each orientation that the file may have."""
    if tenx.is_matrix(path):
        return [tenx.read_matrix(path)]
    if ends_in(path, ".loom"):
        return [read_loom(path)]
    if ends_in(path, ".parquet") or holds_coordinates(path):
        named = read_columns(path, lambda keys: ends_in(path, ".parquet") or has_axes(keys), "")
        ids = named.text(named.name(*ID_COLUMNS) or next(iter(named.columns)))
        return [read_markers(named, ids)[0]]
    table = read_count_table(path)
    rows, columns = table.rows, pa.array(table.columns, pa.string())
    return [
        Counts(path, values, spots, pd.DataFrame(index=genes.to_pandas()))
        for values, spots, genes in [(table.values, rows, columns), (table.values.T, columns, rows)]
    ]


def _pair(sides: list[Counts], table: Columns, *, partial: bool) -> tuple[Counts, Positions]:
    axes = axes_of(table)
    names = [*map(table.name, ID_COLUMNS), next(iter(table.columns))]
    candidates = {name: table.text(name) for name in names if name is not None and name not in axes}
    if partial and table.name("x") and table.name("y"):  # an ST selection file has no ids
        candidates = {"": pc.binary_join_element_wise(table.text("x"), table.text("y"), "x")} | {
            name: ids for name, ids in candidates.items() if st_arrays.are_grid_names(ids)
        }
    if not candidates:
        raise InputError(f"{table.path}: there is no column of ids to join it to the counts by.")
    shares = {
        (name, i): _share(side.spots, ids)
        for name, ids in candidates.items()
        for i, side in enumerate(sides)
    }
    name, side = max(shares, key=shares.__getitem__)
    if len(sides) == 2 and shares[name, 0] == shares[name, 1] > (0, 0):
        raise InputError(
            f"{sides[0].path}: both its rows and its columns have the ids of {table.path.name}, "
            "so it is unclear which are the spots. Give the genes names."
        )
    positions = replace(positions_of(table, candidates[name], name), partial=partial)
    return _without_shapes(sides[side]), positions


def _without_shapes(counts: Counts) -> Counts:
    """A cell's area or volume is often kept among its counts. As a type, it is left out."""
    is_shape = counts.genes.index.str.contains(SHAPE)
    if "feature_types" in counts.genes or not is_shape.any():
        return counts
    types = pd.Categorical(np.where(is_shape, "Shape", "Gene Expression"))
    return replace(counts, genes=counts.genes.assign(feature_types=types))


def _share(spots: pa.Array, ids: pa.Array) -> tuple[float, float]:
    """How many of the spots have a position, judged on a sample, and how alike the lengths are."""
    probe = spots.take(np.arange(0, len(spots), max(1, len(spots) // 1000)))
    found = len(pc.unique(ids.filter(pc.is_in(ids, probe))))
    if not found and len(ids) < 2 * len(spots):
        loose = loosely(ids)
        found = len(pc.unique(loose.filter(pc.is_in(loose, loosely(probe)))))
    likeness = min(len(spots), len(ids)) / max(len(spots), len(ids), 1)
    return found / max(len(probe), 1), likeness if found else 0
