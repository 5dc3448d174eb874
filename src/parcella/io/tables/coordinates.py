"""The positions in a table of coordinates, and the scale that its header gives."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcella.io.assemble import Positions
from parcella.io.tables import text
from parcella.io.tables.column_names import ID_COLUMNS, MICRONS, axes_among, has_axes
from parcella.io.tables.columns import Columns
from parcella.io.tables.headed import peek


def holds_coordinates(path: Path) -> bool:
    """Whether a table places spots or cells, judged by its first rows."""
    head = peek(path, has_axes)
    return head is not None and not lists_molecules(head)


def lists_molecules(table: Columns) -> bool:
    """Its rows name a gene, and no id tells them apart. A screen's cells name a gene too."""
    if table.name("gene", "feature_name", "target") is None:
        return False
    ids = table.name(*ID_COLUMNS)
    return ids is None or len(pc.unique(table.text(ids))) < len(table)


def axes_of(table: Columns) -> list[str]:
    names = {text.key(name): name for name in reversed(table.columns)}
    return [names[key] for key in axes_among(names)]


def positions_of(
    table: Columns, ids: pa.Array, *used: str, axes: list[str] | None = None
) -> Positions:
    """All columns but the axes and those `used` go to `obs`."""
    axes = axes or axes_of(table)
    flag = table.name("in_tissue", "selected")
    in_tissue = np.isin(pc.utf8_lower(table.text(flag)), ["1", "1.0", "true"]) if flag else None
    coordinates = np.column_stack([table.numbers(axis) for axis in axes])
    return Positions(table.path, ids, coordinates, table.others(*axes, *used), in_tissue)


def scale_of(table: Columns) -> dict[str, float]:
    return {"microns_per_pixel": 1.0} if MICRONS.search(axes_of(table)[0]) else {}
