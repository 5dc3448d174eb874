"""The outline of each domain, traced on a grid in which every pixel joins its nearest spot."""

import contourpy
import numpy as np
import shapely
from scipy import ndimage

from parcella.core.arrays import Floats, Ints
from parcella.graphs.spacing import spacing

PIXELS_PER_SPACING = 6
LARGEST_SIDE = 1500
# In spacings: gaps up to twice the first are closed, and the tissue ends the second past a spot.
CLOSING, MARGIN = 1.3, 0.55


def outlines(points: Floats, labels: Ints) -> dict[int, shapely.MultiPolygon]:
    """Polygons with holes for each label from 0 up. They do not overlap; -1 is left blank."""
    gap = spacing(points, 4)
    pixel = max(gap / PIXELS_PER_SPACING, float(np.ptp(points, axis=0).max()) / LARGEST_SIDE)
    reach = max(gap / pixel, 1)
    border = int(CLOSING * reach) + 3
    origin = points.min(axis=0) - border * pixel
    x, y = np.rint((points - origin) / pixel).astype(np.intp).T
    grid = np.full((y.max() + border + 1, x.max() + border + 1), -2, dtype=np.int32)
    grid[y, x] = labels
    distance, nearest = ndimage.distance_transform_edt(grid == -2, return_indices=True)
    depth = ndimage.distance_transform_edt(distance <= CLOSING * reach)
    grid = np.where(depth > (CLOSING - MARGIN) * reach, grid[tuple(nearest)], -1)

    traced = {
        label: _trace(grid, label, box)
        for label, box in enumerate(ndimage.find_objects(grid + 1))
        if box is not None
    }
    smooth = shapely.coverage_simplify(np.array(list(traced.values()), dtype=object), 1.5)
    return dict(zip(traced, shapely.transform(smooth, lambda xy: xy * pixel + origin), strict=True))


def _trace(grid: Ints, label: int, box: tuple[slice, slice]) -> shapely.MultiPolygon:
    tracer = contourpy.contour_generator(
        z=np.pad(grid[box] == label, 1), fill_type="ChunkCombinedOffsetOffset"
    )
    (vertices,), (rings,), (polygons,) = tracer.filled(0.5, 2)  # type: ignore[misc]
    vertices = np.asarray(vertices) + np.array([box[1].start, box[0].start]) - 1
    offsets = tuple(np.asarray(each, dtype=np.int64) for each in (rings, polygons))
    return shapely.MultiPolygon(
        list(shapely.from_ragged_array(shapely.GeometryType.POLYGON, vertices, offsets))
    )
