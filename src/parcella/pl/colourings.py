"""What colours the spots of a map, labels or numbers, and the key that explains it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, TwoSlopeNorm, to_rgba_array

from parcella.adapters.palette import stored_colours
from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.pl import canvas
from parcella.pl.measures import Measure, colour_range
from parcella.pl.scenes import UNLABELLED, Scene
from parcella.pl.style import MapStyle

OTHER = "#e4e6e9"


@dataclass(frozen=True)
class Labelling:
    """`codes` are places in `names`. The last place, -1, is that of the spots without a label."""

    title: str
    codes: Ints
    names: list[str]
    colours: list[str]
    #: The labels that `groups` left.
    shown: list[str]

    @classmethod
    def of(cls, stored: Stored, style: MapStyle, earlier: Mapping[str, str] | None = None) -> Self:
        """A label that was drawn `earlier` in the figure keeps that colour."""
        labels = stored.labels
        names = list(labels.categories)
        colours = stored_colours(stored, style.label_colours(names) | dict(earlier or {}))
        return cls(stored.key, labels.codes, names, colours, style.chosen(names))

    @cached_property
    def is_shown(self) -> np.ndarray:
        """By code."""
        return np.append(np.isin(self.names, self.shown), len(self.shown) == len(self.names))

    def rgba(self, rows: Ints) -> Floats:
        return to_rgba_array([*self.colours, UNLABELLED]).astype("f").take(self.codes[rows], axis=0)

    def painted(self, rgba: Floats, scene: Scene, style: MapStyle) -> Floats:
        """With the spots outside the groups pale or, over an image, invisible."""
        if not self.is_shown.all():
            pale = 1 if scene.points.shape[1] == 2 else 0.15  # a volume is seen into
            others = to_rgba_array(OTHER, alpha=0 if style.shows_image(scene) else pale)
            rgba[~self.is_shown[self.codes[scene.rows]]] = others
        if (opacity := style.opacity(scene)) < 1:
            rgba[:, 3] *= opacity
        return rgba

    def add_key(self, axes: Sequence[Axes]) -> None:
        entries = {n: c for n, c in zip(self.names, self.colours, strict=True) if n in self.shown}
        names, colours = list(entries), list(entries.values())
        if self.is_shown[-1] and self.codes.min() < 0:
            names, colours = [*names, "unlabelled"], [*colours, UNLABELLED]
        canvas.legend(canvas.top_right(axes), names, colours, self.title)


class Shading:
    """A measure on one scale for all sections."""

    def __init__(self, measure: Measure, style: MapStyle, *, named_in_key: bool) -> None:
        low, high = measure.span or colour_range(measure.values)
        low = low if style.vmin is None else style.vmin
        high = high if style.vmax is None else style.vmax
        if low >= high and (style.vmin, style.vmax) != (None, None):
            raise InputError(f"The colours of {measure.name} would run from {low:g} to {high:g}.")
        self.measure, self.title, self.named_in_key = measure, measure.name, named_in_key
        self.span = low, high
        if low < 0 < high and measure.signed:
            norm, shades = TwoSlopeNorm(0, low, high), canvas.SIGNED_SHADES
        else:
            norm, shades = Normalize(low, high), canvas.SHADES  # type: ignore[assignment]
        self.scale = ScalarMappable(norm, style.shades(shades))

    def rgba(self, rows: Ints) -> Floats:
        return self.scale.to_rgba(self.measure.values[rows])

    def add_key(self, axes: Sequence[Axes]) -> None:
        measure, (low, high) = self.measure, self.span
        label = measure.unit
        if self.named_in_key:
            label = f"{measure.name} ({label})" if label else measure.name
        if measure.gaps and np.isnan(measure.values).any():
            label += f"\ngrey: {measure.gaps}"
        beyond = int((measure.values < low).any()) + 2 * int((measure.values > high).any())
        extend = ("neither", "min", "max", "both")[beyond]
        canvas.colour_bar(self.scale, list(dict.fromkeys(axes)), label, extend=extend)
