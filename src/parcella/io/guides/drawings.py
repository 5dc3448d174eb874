"""The spots under drawn polygons, lines and points."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from parcella.adapters import inputs
from parcella.adapters.pixels import to_pixels
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.graphs.spacing import spacing
from parcella.io.files import naming
from parcella.io.geojson import read_shapes
from parcella.io.guides.target import Target


def from_qupath(path: Path, target: Target) -> pd.Series:
    shapes, names = read_shapes(path)
    # QuPath's own analyses ignore the classes that end in a star, such as "Region*".
    kept = [i for i, name in enumerate(names) if name and not name.endswith("*")]
    with naming(path):
        if not kept:
            raise InputError("no shape has a class. Give each annotation one in QuPath.")
        if len(kept) < len(names):
            target.warn(
                f"{len(names) - len(kept):,} of the {len(names):,} shapes in {path.name} have no "
                "class, or one that QuPath ignores, and guide nothing."
            )
        return under_shapes(shapes[kept], [names[i] for i in kept], target, in_pixels=True)


def under_shapes(
    shapes: np.ndarray, names: Sequence[object], target: Target, *, in_pixels: bool
) -> pd.Series:
    """Names by row. Where shapes overlap the smallest wins, as a duct does inside the stroma."""
    places = _places(target, in_pixels)
    tree, pitch = shapely.STRtree(shapely.points(places)), spacing(places, 4)
    parts, owners = shapely.get_parts(shapes, return_index=True)
    areas = np.flatnonzero(shapely.get_dimensions(parts) == 2)
    lines = np.flatnonzero(shapely.get_dimensions(parts) == 1)
    inside = tree.query(parts[areas], "intersects")
    along = tree.query(parts[lines], "dwithin", pitch / 2)
    # Points, and shapes that slip between the spots, take the nearest spot.
    rest = np.setdiff1d(np.arange(len(parts)), [*areas[inside[0]], *lines[along[0]]])
    nearest = tree.query_nearest(parts[rest], pitch, all_matches=False)
    hits = np.concatenate([areas[inside[0]], lines[along[0]], rest[nearest[0]]])
    spots = np.concatenate([inside[1], along[1], nearest[1]])
    if not len(hits):
        spans = np.round([shapely.total_bounds(shapes), [*places.min(0), *places.max(0)]]).tolist()
        raise InputError(
            f"the guide misses the tissue: it spans {spans[0]} and the spots {spans[1]}."
            + " Draw it on the full-resolution image." * in_pixels
        )
    if len(missed := np.setdiff1d(np.arange(len(shapes)), owners[hits])):
        target.warn(
            f"{len(missed):,} of the guide's {len(shapes):,} shapes miss the tissue, such as one "
            f"of {names[missed[0]]!r}."
        )
    order = np.argsort(shapely.area(parts)[hits], kind="stable")
    found = pd.Series(np.array(names, object)[owners[hits[order]]], target.rows[spots[order]])
    return found[~found.index.duplicated()]


def _places(target: Target, in_pixels: bool) -> Floats:
    source, sections = target.intake.source, target.section_names
    if target.section is None and len(sections) > 1:
        raise target.unnamed_section("there are several sections")
    key = inputs.unmoved_key(target.adata, source.spatial_key, source.stitch)
    moved = key != source.spatial_key
    places = (inputs.coordinates(target.adata, key) if moved else target.intake.points)[target.rows]
    section = target.section or sections[0]
    return to_pixels(target.adata, section, places) if in_pixels else places[:, :2]
