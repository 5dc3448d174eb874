"""Square patches of a slide, centred on spots."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor

import numpy as np
from PIL import Image

from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.histology.slides import Pixels, Slide

#: A capture area may overhang the photograph a little. More than this is a wrong scale or image.
MAY_LIE_OUTSIDE = 0.1
#: Pixels that bicubic resampling reads beyond a patch's edge.
BICUBIC_REACH = 2


@dataclass(frozen=True)
class Patches:
    """Centres (x, y) and side in the slide's finest pixels. Pixel i spans i to i + 1."""

    slide: Slide
    centres: Floats
    side: float

    def __post_init__(self) -> None:
        width, height = self.slide.width, self.slide.height
        outside = ((self.centres < 0) | (self.centres > [width, height])).any(axis=1)
        if outside.mean() > MAY_LIE_OUTSIDE:
            (left, top), (right, bottom) = self.centres.min(axis=0), self.centres.max(axis=0)
            raise InputError(
                f"{outside.sum()} of {len(self)} spots miss the image: it is {width} pixels "
                f"wide and {height} high, and they lie at x {left:.0f} to {right:.0f}, y {top:.0f} "
                f"to {bottom:.0f}. Check the image's scale, and that x comes first."
            )
        if self.side > 2 * max(width, height):
            raise InputError(
                f"A patch is {self.side:.0f} pixels wide, and the whole image only {width}. "
                "Check the patch size and the image's scale."
            )

    def __len__(self) -> int:
        return len(self.centres)

    def cut(self, spot: int, size: int) -> Pixels:
        """One patch as (size, size, 3). Past the border the image is mirrored."""
        slide = self.slide
        level = slide.coarsest(size * slide.width / self.side)
        x, y = np.clip(self.centres[spot], 0, [slide.width, slide.height])
        columns, pad_x, left, right = _span(x, self.side, slide.width, level.shape[1], size)
        rows, pad_y, top, bottom = _span(y, self.side, slide.height, level.shape[0], size)
        region = slide.read(level, rows, columns)
        if any(pad_x + pad_y):
            region = np.pad(region, (pad_y, pad_x, (0, 0)), mode="symmetric")
        box = (left, top, right, bottom)
        image = Image.fromarray(region).resize((size, size), Image.Resampling.BICUBIC, box, 3.0)
        return np.asarray(image)


def _span(
    centre: float, side: float, finest: int, length: int, size: int
) -> tuple[slice, tuple[int, int], float, float]:
    """Along one axis of a level: the pixels to read, the padding, and the patch's ends in them."""
    low, high = (centre - side / 2) * length / finest, (centre + side / 2) * length / finest
    margin = BICUBIC_REACH * max(1, (high - low) / size)
    start, stop = floor(low - margin), ceil(high + margin)
    padding = (max(-start, 0), max(stop - length, 0))
    return slice(max(start, 0), min(stop, length)), padding, low - start, high - start


class PatchSet:
    """The patches of several sections at one size, numbered one section after another."""

    def __init__(self, sections: Sequence[Patches], size: int) -> None:
        self.sections, self.size = sections, size
        self._starts = np.cumsum([0, *map(len, sections)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, spots: Ints) -> Pixels:
        """(spots, size, size, 3)"""
        owners = np.searchsorted(self._starts, spots, side="right") - 1
        within = zip(owners, spots - self._starts[owners], strict=True)
        return np.stack([self.sections[owner].cut(spot, self.size) for owner, spot in within])

    def reading_order(self) -> Ints:
        """Top to bottom in each section, so that a file's tiles are decoded once."""
        orders = (np.lexsort(section.centres.T) for section in self.sections)
        return np.concatenate([a + b for a, b in zip(orders, self._starts, strict=False)])
