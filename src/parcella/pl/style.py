"""The options that all maps share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, LinearSegmentedColormap, is_color_like, to_hex
from pandas.api.types import is_list_like

from parcella.core.arrays import Floats
from parcella.core.errors import InputError, require_choice
from parcella.pl.scenes import UNLABELLED, Scene

# Over an image the tissue shows between smaller spots, which keep the colours of the key. Spots
# that are too many across the map to leave visible gaps let it shine through instead.
SIZE_OVER_IMAGE, ALPHA_OVER_IMAGE, ALPHA_IF_DENSE, DENSE = 0.85, 0.9, 0.6, 250
#: matplotlib's lists of distinct colours have at most this many, and its gradients 256.
MOST_DISTINCT = 20


@dataclass(frozen=True, kw_only=True)
class MapStyle:
    """`parcella.pl.domains` and `parcella.pl.genes` explain each."""

    section: str | None = None
    image: bool = True
    size: float = 1.0
    alpha: float | None = None
    palette: Any = None
    groups: Any = None
    outline: Any = False
    legend: bool | str | None = True
    title: str | Sequence[str] | None = None
    ncols: int | None = None
    crop: Any = None
    ax: Any = None
    cmap: Any = None
    vmin: float | None = None
    vmax: float | None = None

    def __post_init__(self) -> None:
        if not (self.alpha is None or 0 <= self.alpha <= 1):
            raise InputError(f"alpha runs from 0 to 1, and is {self.alpha!r}.")
        if not self.size > 0:
            raise InputError(f"size must be positive, not {self.size!r}.")
        if not (self.ncols is None or (self.ncols >= 1 and self.ncols % 1 == 0)):
            raise InputError(f"ncols must be a positive whole number, not {self.ncols!r}.")
        if isinstance(self.legend, str):
            require_choice("legend", self.legend, ("right margin", "on data"))
        if self.outline not in (True, False, None):
            _colour(self.outline, "outline")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> MapStyle:
        known = [each.name for each in fields(cls)]
        if unknown := options.keys() - set(known):
            raise TypeError(f"A map has no option {min(unknown)!r}; its options are {known}.")
        return cls(**options)

    def shows_image(self, scene: Scene) -> bool:
        return self.image and scene.image is not None

    def opacity(self, scene: Scene) -> float:
        if self.alpha is not None or not self.shows_image(scene):
            return 1 if self.alpha is None else self.alpha
        return ALPHA_IF_DENSE if scene.longest_side > DENSE * scene.diameter else ALPHA_OVER_IMAGE

    def magnified(self, scene: Scene) -> float:
        """The factor on the spots' diameter."""
        return self.size * (SIZE_OVER_IMAGE if self.shows_image(scene) else 1)

    def chosen(self, names: Sequence[str]) -> list[str]:
        """Those of the labels that are to be shown."""
        if self.groups is None:
            return list(names)
        groups = [*map(str, self.groups if is_list_like(self.groups) else [self.groups])]
        if unknown := [name for name in groups if name not in names]:
            raise InputError(f"There is no group {unknown[0]!r}; the groups are {names[:40]}.")
        return [name for name in names if name in groups]

    def window(self) -> tuple[Floats, Floats] | None:
        """The lowest and the highest corner of `crop`."""
        if self.crop is None:
            return None
        try:
            low, high = np.sort(np.reshape(self.crop, (2, 2)).astype(float)).T
        except TypeError, ValueError:
            low = high = np.zeros(2)
        if not (np.isfinite([low, high]).all() and (low < high).all()):
            raise InputError(f"crop is (left, right, top, bottom) of a rectangle, not {self.crop}.")
        return low, high

    def label_colours(self, names: Sequence[str]) -> dict[str, str]:
        """The colours that `palette` gives to any of these labels."""
        palette = self.palette
        if palette is None:
            return {}
        if hasattr(palette, "by_key"):  # a cycler
            palette = palette.by_key()["color"]
        if isinstance(palette, str | Colormap):
            shades = _colour_map(palette)
            places = np.arange(len(names))
            few = len(names) <= shades.N <= MOST_DISTINCT
            palette = shades(places if few else np.linspace(0, 1, len(names)))
        if not hasattr(palette, "items"):
            if len(palette) < len(names):
                raise InputError(f"palette has {len(palette)} colours for {len(names)} labels.")
            palette = dict(zip(names, palette, strict=False))
        return {str(name): _colour(colour, "palette") for name, colour in palette.items()}

    def shades(self, usual: Colormap) -> Colormap:
        """The scale of a map of numbers. A dict of labels' colours is no scale."""
        named = None if isinstance(self.palette, Mapping) else self.palette
        given = named if self.cmap is None else self.cmap
        return usual if given is None else _colour_map(given).with_extremes(bad=UNLABELLED)


def _colour_map(given: Any) -> Colormap:
    if isinstance(given, Colormap):
        return given
    if not isinstance(given, str):
        return LinearSegmentedColormap.from_list("given", [_colour(c, "palette") for c in given])
    if given not in mpl.colormaps:
        raise InputError(f"matplotlib has no colour map {given!r}; try 'tab20' or 'viridis'.")
    return mpl.colormaps[given]


def _colour(given: Any, option: str) -> str:
    if not is_color_like(given):
        raise InputError(f"{option} holds {given!r}, which is not a colour.")
    return to_hex(given)
