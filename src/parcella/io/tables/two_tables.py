"""Any table of counts with a table of coordinates: Slide-seq, ST arrays and the rest."""

import re
from collections.abc import Collection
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
from parcella.io.tables import text
from parcella.io.tables.columns import Columns, read_columns
from parcella.io.tables.count_table import read_count_table

# The keys of columns that hold x, y and z, the more exact kinds first.
AXES = [
    ("pxlcolinfullres", "pxlrowinfullres", ""),
    ("imagecol", "imagerow", ""),
    *(
        tuple(map(form.format, "xyz"))
        for form in (
            *("pixel{}", "{}pixel", "new{}", "center{}globalpx", "global{}", "{}global"),
            *("{}centroid", "centroid{}", "center{}", "centre{}", "{}coord", "coord{}"),
            *("{}coordinate", "{}position", "{}pos", "pos{}", "spatial{}", "{}um", "{}"),
        )
    ),
    ("spatial1", "spatial2", "spatial3"),
    ("col", "row", ""),
]
ID_COLUMNS = ("barcode", "barcodes", "spot", "spot_id", "cell_id", "cell", "bead", "id", "name")
ST_NAME = r"^[Xx]?(?P<x>\d+(?:\.\d+)?)[xX](?P<y>\d+(?:\.\d+)?)$"
ST_PITCH_MICRONS = 200.0


def axes_among(keys: Collection[str]) -> list[str]:
    """The keys of the coordinate columns, x first, or an empty list."""
    found = next((axes for axes in AXES if axes[0] in keys and axes[1] in keys), ())
    return [key for key in found if key and key in keys]


def may_hold_counts(path: Path) -> bool:
    return path.is_file() and (is_table(path) or _is_tenx(path))


def holds_coordinates(path: Path) -> bool:
    if ends_in(path, ".parquet"):
        return True
    return is_table(path) and text.find_header(path, _has_axes) is not None


def read_tables(counts_file: Path, coordinates_file: Path | None) -> AnnData:
    """The spots are on whichever side of the counts has the ids of the coordinates."""
    is_tenx = _is_tenx(counts_file)
    no_positions = InputError(
        f"{counts_file}: the table of coordinates for these counts is missing. If this is a "
        "sample sheet, it needs a column 'path'."
    )
    if coordinates_file is None and (
        is_tenx or not re.search(r"\dx\d", "".join(text.first_lines(counts_file)).lower())
    ):
        raise no_positions
    if is_tenx:
        sides = [tenx.read_matrix(counts_file)]
    else:
        table = read_count_table(counts_file)
        (rows,), columns = table.labels.values(), pa.array(table.columns, pa.string())
        sides = [
            Counts(counts_file, values, spots, pd.DataFrame(index=genes.to_pandas()))
            for values, spots, genes in [
                (table.values, rows, columns),
                (table.values.T, columns, rows),
            ]
        ]
    arrays = [side for side in sides if _are_st_names(side.spots)]
    if coordinates_file is not None:
        coordinates = read_columns(coordinates_file, _has_axes, "coordinates, such as x and y")
        counts, positions = _pair(arrays or sides, coordinates, partial=bool(arrays))
        return assemble(counts, positions, "ST" if arrays else "table")
    if not arrays:
        raise no_positions
    parts = pc.extract_regex(arrays[0].spots, ST_NAME)
    grid = np.column_stack([parts.field(axis).cast(pa.float64()) for axis in "xy"])
    scales = {"microns_per_pixel": ST_PITCH_MICRONS, "spot_diameter_fullres": 0.5}
    return assemble(arrays[0], Positions(counts_file, arrays[0].spots, grid), "ST", **scales)


def _has_axes(keys: set[str]) -> bool:
    return bool(axes_among(keys)) and len(keys) < 500  # flies have genes named row, col and y


def _is_tenx(path: Path) -> bool:
    return ends_in(path, ".h5", ".mtx")


def _are_st_names(ids: pa.Array) -> bool:
    return all(pc.all(pc.match_substring_regex(part, ST_NAME)).as_py() for part in (ids[:9], ids))


def _pair(sides: list[Counts], table: Columns, *, partial: bool) -> tuple[Counts, Positions]:
    axes = axes_among(set(map(text.key, table.columns)))
    names = [*map(table.name, ID_COLUMNS), next(iter(table.columns))]
    candidates = {n: table.text(n) for n in names if n is not None and text.key(n) not in axes}
    if partial and table.name("x") and table.name("y"):  # an ST selection file has no ids
        candidates = {"": pc.binary_join_element_wise(table.text("x"), table.text("y"), "x")} | {
            name: ids for name, ids in candidates.items() if _are_st_names(ids)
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
    flag = table.name("in_tissue", "selected")
    in_tissue = np.isin(pc.utf8_lower(table.text(flag)), ["1", "1.0", "true"]) if flag else None
    coordinates = np.column_stack([table.numbers(axis) for axis in axes])
    others = table.others(name, *axes)
    return sides[side], Positions(
        table.path, candidates[name], coordinates, others, in_tissue, partial
    )


def _share(spots: pa.Array, ids: pa.Array) -> tuple[float, float]:
    """How many of the spots have a position, judged on a sample, and how alike the lengths are."""
    probe = spots.take(np.arange(0, len(spots), max(1, len(spots) // 1000)))
    found = len(pc.unique(ids.filter(pc.is_in(ids, probe))))
    if not found and len(ids) < 2 * len(spots):
        loose = loosely(ids)
        found = len(pc.unique(loose.filter(pc.is_in(loose, loosely(probe)))))
    likeness = min(len(spots), len(ids)) / max(len(spots), len(ids), 1)
    return found / max(len(probe), 1), likeness if found else 0
