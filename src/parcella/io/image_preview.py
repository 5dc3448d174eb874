"""A small copy of the user's image for figures, along the axes of the coordinates."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
from PIL import Image

from parcella.adapters.pixels import magnification, transformed
from parcella.core.arrays import Floats
from parcella.histology.slides import Pixels, Slide

PREVIEW_SIDE = 2000
#: The image is read and reduced so many rows at a time.
BAND_ROWS = 512
#: Around the spots, as a share of their extent.
MARGIN = 0.05


def add_preview(
    entry: Mapping[str, Any], slide: Slide, scale: float | Floats, points: Floats
) -> None:
    """scanpy draws "hires" from (0, 0) on, so a preview that starts elsewhere has another name."""
    images, factors = entry["images"], entry["scalefactors"]
    if isinstance(scale, float):
        images["hires"], shrink = slide.preview(PREVIEW_SIDE)
        factors["tissue_hires_scalef"] = scale * shrink
        return
    low, high = points.min(axis=0), points.max(axis=0)
    extent = max((high - low).max(), 1 / magnification(scale))
    name, origin = "hires", np.zeros_like(low)
    if low.min() < 0 or low.max() > extent:
        name, origin = "shifted", low - MARGIN * extent
        factors["tissue_shifted_origin"] = origin
    span = high + MARGIN * extent - origin
    # Just under the image's own detail, so that patches are always cut from the file.
    factor = float(min(PREVIEW_SIDE / span.max(), 0.99 * magnification(scale)))
    images[name] = resampled(slide, scale, origin, span, factor)
    factors[f"tissue_{name}_scalef"] = factor


def resampled(slide: Slide, matrix: Floats, origin: Floats, span: Floats, factor: float) -> Pixels:
    """The image under a rectangle of the coordinates, with `factor` pixels to a unit."""
    size = ceil(span[0] * factor), ceil(span[1] * factor)
    level = slide.coarsest(slide.width * factor / magnification(matrix))
    matrix = matrix * (level.shape[1] / slide.width)
    corners = transformed(origin + span * np.array([(0, 0), (0, 1), (1, 0), (1, 1)]), matrix)
    left, top = (corners.min(axis=0) - 1).clip(0).astype(int)
    right, bottom = np.minimum(corners.max(axis=0) + 2, level.shape[1::-1]).astype(int)
    if right <= left or bottom <= top:
        return np.full((*size[::-1], 3), 255, np.uint8)
    shrink = max(1, int(magnification(matrix) / factor))
    step = shrink * ceil(BAND_ROWS / shrink)
    bands = (
        slide.read(level, slice(y, min(y + step, bottom)), slice(left, right))
        for y in range(top, bottom, step)
    )
    region = np.vstack([np.asarray(Image.fromarray(band).reduce(shrink)) for band in bands])
    start = transformed(origin[None], matrix)[0] - (left, top)
    turned = Image.fromarray(region).transform(
        size,
        Image.Transform.AFFINE,
        (np.c_[matrix[:, :2] / factor, start] / shrink).ravel().tolist(),
        Image.Resampling.BILINEAR,
        fillcolor="white",
    )
    return np.asarray(turned)
