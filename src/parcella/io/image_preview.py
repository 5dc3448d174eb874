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
#: The whole image is read at no more than this side, of which the spots may cover only a part.
LARGEST_OVERVIEW = 3 * PREVIEW_SIDE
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
    name, origin = "hires", np.zeros(2)
    if low.min() < 0 or low.max() > extent:
        name, origin = "shifted", low - MARGIN * extent
        factors["tissue_shifted_origin"] = origin
    span = high + MARGIN * extent - origin
    images[name], factors[f"tissue_{name}_scalef"] = _resampled(slide, scale, origin, span)


def _resampled(slide: Slide, matrix: Floats, origin: Floats, span: Floats) -> tuple[Pixels, float]:
    """The image under a rectangle of the coordinates, and its pixels per unit."""
    # Just under the image's own detail, so that patches are always cut from the file.
    factor = float(min(PREVIEW_SIDE / span.max(), 0.99 * magnification(matrix)))
    needed = max(slide.width, slide.height) * factor / magnification(matrix)
    overview, shrink = slide.preview(min(ceil(1.5 * needed), LARGEST_OVERVIEW))
    to_overview = shrink * np.c_[matrix[:, :2] / factor, transformed(origin[None], matrix)[0]]
    turned = Image.fromarray(overview).transform(
        (ceil(span[0] * factor), ceil(span[1] * factor)),
        Image.Transform.AFFINE,
        to_overview.ravel().tolist(),
        Image.Resampling.BILINEAR,
        fillcolor="white",
    )
    return np.asarray(turned), factor
