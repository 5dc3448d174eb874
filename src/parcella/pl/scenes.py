"""What a map of a section needs, in a figure or in the report: spots, image and scale."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.entries import section_entries
from parcella.adapters.section_images import SectionImage, section_images
from parcella.adapters.stored import Stored
from parcella.adapters.stored_series import StoredSeries
from parcella.core.arrays import Floats, Ints, Mask
from parcella.core.errors import InputError
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.spacing import spacing

UNLABELLED = "#c4c7cc"
#: The image's own file is read for a view of at most this share of the section's side.
ZOOMED = 0.7

#: 8-bit pixels, and where their top left and bottom right corners lie.
Picture = tuple[np.ndarray, Floats, Floats]


@dataclass(frozen=True)
class Scene:
    """One section. As in an image, x runs to the right and y runs down, unless `y_up`."""

    name: str
    rows: Ints
    points: Floats
    diameter: float  # of a drawn spot, in coordinate units
    microns_per_unit: float | None
    image: np.ndarray | None
    pixels_per_unit: float
    image_origin: Floats  # where its top left corner lies
    y_up: bool
    #: The corners of the part to show, if not all.
    window: tuple[Floats, Floats] | None = None
    #: Finds the most detailed image, which may be a file.
    originals: Callable[[], list[SectionImage]] = list

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The top left and bottom right corners of the window, or of the spots with a margin."""
        if self.window:
            return self.window
        low, high = np.array([(axis.min(), axis.max()) for axis in self.points.T[:2]]).T
        margin = max(self.diameter, 0.02 * (high - low).max())
        return low - margin, high + margin

    @property
    def longest_side(self) -> float:
        return float(np.ptp(self.bounds, axis=0).max())

    def in_view(self, margin: float = 0) -> Mask:
        if self.window is None:
            return np.ones(len(self.points), bool)
        (x, y), low, high = self.points.T[:2], self.window[0] - margin, self.window[1] + margin
        return (low[0] <= x) & (x <= high[0]) & (low[1] <= y) & (y <= high[1])

    def sharp_picture(self, longest: int) -> Picture | None:
        """As `picture`, but from the image's file where a zoom needs more than the small copy."""
        is_coarse = self.longest_side * self.pixels_per_unit < longest
        if is_coarse and self.longest_side <= ZOOMED * replace(self, window=None).longest_side:
            for original in self.originals():
                if original.scale > self.pixels_per_unit:
                    from parcella.histology.slides import open_slide
                    from parcella.io.image_preview import resampled

                    low, high = self.bounds
                    factor = min(longest / self.longest_side, original.scale)
                    with open_slide(original.source) as slide:
                        pixels = resampled(slide, original.matrix, low, high - low, factor)
                    return pixels, low, low + np.array(pixels.shape[1::-1]) / factor
        return self.picture(longest)

    def picture(self, longest: int) -> Picture | None:
        """The image under the spots as 8-bit RGB, at most `longest` wide, and its two corners."""
        from PIL import Image

        if self.image is None:
            return None
        low, high = (np.array(self.bounds) - self.image_origin) * self.pixels_per_unit
        size = self.image.shape[1::-1]
        start, stop = (
            np.floor(low).clip(0, size).astype(int),
            np.ceil(high).clip(0, size).astype(int),
        )
        if (stop <= start).any():
            return None
        step = max(1, (stop - start).max() // (2 * longest))
        pixels = np.atleast_3d(self.image[start[1] : stop[1] : step, start[0] : stop[0] : step])
        pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
        if pixels.dtype != np.uint8:
            pixels = (pixels.clip(0) * (255 / max(pixels.max(), 1))).round().astype(np.uint8)
        small = Image.fromarray(pixels)
        small.thumbnail((longest, longest))
        top_left, bottom_right = self.image_origin + np.array([start, stop]) / self.pixels_per_unit
        return np.asarray(small), top_left, bottom_right


def scenes(stored: Stored, section: str | None = None) -> list[Scene]:
    """Every section, or the one named."""
    sections, coordinates = stored.sections, stored.unmoved_coordinates
    names = list(sections.categories)
    if section is not None and str(section) not in names:
        listed = f"{names[:20]}" + " and others" * (len(names) > 20)
        raise InputError(f"There is no section {section!r}; the sections are {listed}.")
    entries = section_entries(stored.adata, names)
    return [
        replace(
            _scene(name, rows, coordinates.take(rows, axis=0), entries[name]),
            originals=partial(_originals, name, entries[name]),
        )
        for name, rows in zip(names, rows_by_group(sections.codes), strict=True)
        if section is None or name == str(section)
    ]


def level_scene(series: StoredSeries, level: int) -> Scene:
    """A section where it lies in its stack, without the image, which was not moved."""
    rows, factors = series.levels.rows[level], {"microns_per_pixel": series.unit == "µm"}
    entry = {"scalefactors": factors, "metadata": {}}
    return _scene(series.levels.names[level], rows, series.points[rows, :2], entry)


def domain_title(name: str) -> str:
    """A number reads as "Domain 3"; a name that the user gave stands by itself."""
    return f"Domain {name}" if name.replace(".", "").replace("+", "").isdigit() else name


def _originals(name: str, entry: Mapping[str, Any]) -> list[SectionImage]:
    alone = AnnData(uns={"spatial": {name: entry}})
    return section_images(alone, pd.Categorical([name]), np.zeros((1, 2)))


def _scene(name: str, rows: Ints, points: Floats, entry: Mapping[str, Any]) -> Scene:
    factors, images = entry.get("scalefactors", {}), entry.get("images", {})
    placed = [size for size in images if f"tissue_{size}_scalef" in factors]
    best = max(placed, key=lambda size: images[size].shape[0], default=None)
    if points.shape[1] == 3 and np.ptp(points[:, 2]) == 0:
        points = points[:, :2]
    microns = float(factors.get("microns_per_pixel") or 0)
    return Scene(
        name=name,
        rows=rows,
        points=points,
        diameter=0.85 * spacing(points, 3),
        microns_per_unit=microns if microns > 0 else None,
        image=images.get(best),
        pixels_per_unit=float(factors.get(f"tissue_{best}_scalef", 1)),
        image_origin=np.asarray(factors.get(f"tissue_{best}_origin", (0, 0)), dtype=float),
        y_up=best is None and bool(entry["metadata"].get("y_up")),
    )
