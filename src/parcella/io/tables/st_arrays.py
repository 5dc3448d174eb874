"""Spots named after their place on a grid, "10x13": ST arrays and DBiT-seq."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.core.arrays import Floats
from parcella.io.assemble import Counts, Positions, assemble, state
from parcella.io.files import is_text_table
from parcella.io.tables import text

GRID_NAME = r"^[Xx]?(?P<x>\d+(?:\.\d+)?)[xX](?P<y>\d+(?:\.\d+)?)$"
#: The columns and rows of an ST array. The first of each is a frame, which captures nothing.
ST_SHAPE = 33, 35
ST_PITCH_MICRONS = 200.0


def may_name_a_grid(path: Path) -> bool:
    """Whether the first lines of a table have several such names."""
    if not is_text_table(path):
        return False
    name = r'(?m)(?:^|[\t;,| ])"?x?[\d.]+x[\d.]+"?(?=[\t;,| ]|$)'
    return len(re.findall(name, "".join(line[:200] for line in text.first_lines(path)).lower())) > 1


def are_grid_names(ids: pa.Array) -> bool:
    return all(pc.all(pc.match_substring_regex(part, GRID_NAME)).as_py() for part in (ids[:9], ids))


def platform_of(ids: pa.Array) -> str:
    grid = _grid(ids).round()
    return "ST" if ((grid > 1) & (grid <= ST_SHAPE)).all() else "grid"


def on_grid(counts: Counts) -> AnnData:
    """Only a grid that fits an ST array has a known pitch: DBiT's is 20 to 100 µm."""
    positions = Positions(counts.path, counts.spots, _grid(counts.spots))
    if (platform := platform_of(counts.spots)) != "ST":
        return assemble(counts, positions, platform, spot_diameter_fullres=0.5)
    scales = {"microns_per_pixel": ST_PITCH_MICRONS, "spot_diameter_fullres": 0.5}
    adata = assemble(counts, positions, platform, **scales)
    state(
        adata,
        "The spots' names fit an ST array, so they are taken to be 200 µm apart. If they are "
        "not, give microns_per_unit (--microns-per-unit).",
    )
    return adata


def _grid(ids: pa.Array) -> Floats:
    parts = pc.extract_regex(ids, GRID_NAME)
    return np.column_stack([parts.field(axis).cast(pa.float64()) for axis in "xy"])
