"""An image, in memory or in a file, as a pyramid of levels that are read by region."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import product
from math import ceil
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from parcella.core.errors import InputError
from parcella.histology.tile_cache import TileCache

type Pixels = NDArray[np.uint8]
type ImageSource = str | os.PathLike[str] | np.ndarray

WHITE_PROBES = 8
PROBE_SIDE = 512


class PyramidLevel(Protocol):
    """(rows, columns, channels): grey or RGB, each with or without alpha."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, region: tuple[slice, slice], /) -> np.ndarray: ...


class Slide:
    """Levels of one image, finest first."""

    def __init__(self, levels: Sequence[PyramidLevel]) -> None:
        self.levels = levels
        self.height, self.width = levels[0].shape[:2]

    def coarsest(self, width: float) -> PyramidLevel:
        """The coarsest level that is at least so wide, or else the finest."""
        return next((lvl for lvl in self.levels[::-1] if lvl.shape[1] >= width), self.levels[0])

    def read(self, level: PyramidLevel, rows: slice, columns: slice) -> Pixels:
        """A region as 8-bit RGB, with transparent parts white."""
        region = level[rows, columns]
        channels = region.shape[2]
        if region.dtype == np.uint8 and channels == 3:
            return region
        values = np.nan_to_num(_colours(region) / np.float32(self._white))
        if channels in (2, 4):
            alpha = region[..., -1:]
            opacity = alpha / (
                np.iinfo(alpha.dtype).max if alpha.dtype.kind == "u" else self._white
            )
            values = values * opacity + 1 - opacity
        pixels = np.rint(values.clip(0, 1) * 255).astype(np.uint8)
        return np.broadcast_to(pixels, (*pixels.shape[:2], 3))

    def preview(self, longest: int) -> tuple[Pixels, float]:
        """The whole image within `longest` pixels, and its pixels to one of the finest level."""
        level = self.coarsest(longest * self.width / max(self.width, self.height))
        height, width = level.shape[:2]
        factor = ceil(max(height, width) / longest)
        rows = factor * ceil(PROBE_SIDE / factor)
        bands = (self.read(level, slice(y, y + rows), slice(None)) for y in range(0, height, rows))
        small = np.vstack([np.asarray(Image.fromarray(band).reduce(factor)) for band in bands])
        return small, width / self.width / factor

    @cached_property
    def _white(self) -> float:
        """Floats may end at 1 or 255, and cameras keep 10 to 14 bits in 16: look at the values."""
        level = self.levels[-1]
        if level[:1, :1].dtype == np.uint8:
            return 255.0
        starts = (
            np.linspace(0, n, WHITE_PROBES, endpoint=False, dtype=int) for n in level.shape[:2]
        )
        probes = (level[y : y + PROBE_SIDE, x : x + PROBE_SIDE] for y, x in product(*starts))
        brightest = max(np.nan_to_num(_colours(probe), posinf=0).max() for probe in probes)
        return 1.0 if brightest < 2 else max(255.0, 2.0 ** int(brightest).bit_length() - 1)


@contextmanager
def open_slide(source: ImageSource, cache: TileCache | None = None) -> Iterator[Slide]:
    """An array, or a PNG, JPEG or TIFF file (SVS and OME-TIFF are TIFF)."""
    with ExitStack() as files:
        if isinstance(source, np.ndarray):
            yield Slide([_as_level(source)])
            return
        try:
            levels = _file_levels(Path(source), files, cache or TileCache())
        except (OSError, ValueError, RuntimeError, LookupError, SyntaxError) as error:
            raise InputError(f"The image {source} cannot be read: {error}") from error
        yield Slide(levels)


def _file_levels(path: Path, files: ExitStack, cache: TileCache) -> Sequence[PyramidLevel]:
    from parcella.histology.tiff import tiff_levels
    from parcella.histology.whole_images import decode_jpeg, decode_png

    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"\xff\xd8"):
        return [_as_level(decode_jpeg(path.read_bytes()))]
    if start.startswith(b"\x89PNG"):
        return [_as_level(decode_png(path.read_bytes()))]
    if not start.startswith((b"II", b"MM")):
        raise InputError("it is not a PNG, JPEG, TIFF or SVS file.")
    return tiff_levels(path, files, cache)


def _colours(region: np.ndarray) -> np.ndarray:
    """Without the alpha channel."""
    return region[..., : 3 if region.shape[2] > 2 else 1]


def _as_level(image: np.ndarray) -> PyramidLevel:
    level = image[..., None] if image.ndim == 2 else image
    if level.ndim != 3 or level.shape[2] > 4 or level.size == 0 or level.dtype.kind not in "buif":
        raise InputError(
            "An image must hold numbers, as (rows, columns) or (rows, columns, 1 to 4 channels), "
            f"not {image.dtype} of shape {image.shape}."
        )
    return level
