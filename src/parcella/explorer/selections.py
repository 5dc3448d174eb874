"""The spots under what was drawn on the page, and their markers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely

from parcella import biology
from parcella.adapters.stored import Stored
from parcella.biology.regions.masks import covered
from parcella.core.arrays import Ints, sample_rows
from parcella.core.errors import InputError
from parcella.explorer.copies import shallow_copy
from parcella.report.payload import Layout

INSIDE, OUTSIDE = "inside", "outside"
#: Of each side. More would change no marker, and only take longer.
TESTED_SPOTS = 25_000


def drawn_rows(layout: Layout, asked: Mapping[str, Any]) -> Ints:
    """Those under any of the `shapes`."""
    try:
        found = {row for shape in asked["shapes"] for row in _under(layout, **shape).tolist()}
    except (LookupError, TypeError, ValueError, shapely.GEOSException) as error:
        raise InputError("That is no shape on a section.") from error
    if not found:
        raise InputError("There is no tissue under what you drew.")
    return np.array(sorted(found))


def _under(layout: Layout, section: int, slab: int, points: Any, reach: float = 0) -> Ints:
    """`points` are in the section's steps. They are a line if it has a `reach`, else an outline."""
    plane, points = layout.planes[section], np.asarray_chkfinite(points, float)
    if reach:
        region = shapely.LineString([points[0], *points]).buffer(reach)
    else:  # a hand-drawn outline may cross itself
        region = shapely.make_valid(shapely.Polygon(points))
    rows = plane.scene.rows[covered(region, plane.steps(plane.scene.points))]
    return rows[layout.slabs[rows] == slab] if slab else rows


def region_markers(stored: Stored, rows: Ints) -> tuple[pd.DataFrame, bool]:
    """Of the rows against the other labelled spots, and whether the test was of a sample."""
    inside, labelled = np.zeros(stored.adata.n_obs, bool), stored.labels.notna()
    inside[rows] = True
    sides = np.flatnonzero(inside), np.flatnonzero(labelled & ~inside)
    if not len(sides[1]):
        raise InputError("The region leaves no tissue to compare it with.")
    codes, rng = np.full(len(inside), -1), np.random.default_rng(0)
    for code, side in enumerate(sides):
        codes[side[sample_rows(len(side), TESTED_SPOTS, rng)]] = code
    adata = shallow_copy(stored.adata)
    adata.obs[stored.key] = pd.Categorical.from_codes(codes, [INSIDE, OUTSIDE])
    table = biology.markers(adata, INSIDE, against=OUTSIDE, key=stored.key)
    return biology.top_markers(table, len(table)), max(map(len, sides)) > TESTED_SPOTS
