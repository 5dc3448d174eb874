"""The levels of a TIFF file, of which only the tiles or strips under a region are decoded."""

from contextlib import ExitStack
from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import zarr
from tifffile import PHOTOMETRIC, TiffFile
from zarr.storage import WrapperStore

from parcella.core.errors import InputError
from parcella.histology.tile_cache import TileCache
from parcella.histology.whole_images import require_decodable
from parcella.histology.ycbcr import has_packed_chroma, is_left_as_ycbcr, to_rgb

READABLE = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.PALETTE)


def tiff_levels(path: Path, files: ExitStack, cache: TileCache) -> list[Any]:
    series: Any = files.enter_context(TiffFile(path)).series[0]
    page = series.keyframe
    if not has_packed_chroma(page):
        return [TiffLevel(level, path, cache) for level in series.levels]
    require_decodable(page.imagewidth, page.imagelength)
    return [imagecodecs.tiff_decode(path.read_bytes(), index=page.index, asrgb=True)[..., :3]]


class TiffLevel:
    """Indexed as (rows, columns, channels), whichever order the file keeps."""

    def __init__(self, series: Any, path: Path, cache: TileCache) -> None:
        page, axes = series.keyframe, series.axes
        sizes = dict(zip(axes, series.shape, strict=True))
        others = [axis for axis in axes if axis not in "YX"]
        if others not in ([], ["S"]) and [sizes[axis] for axis in others] != [3]:
            raise InputError(f"it has the axes {sizes}; save one grey or RGB plane of it.")
        if page.photometric not in READABLE or sizes.get("S", 1) > 4:
            raise InputError("its colours are neither grey nor RGB; save it as RGB.")
        if len(page.dataoffsets) < prod(page.chunked):
            raise InputError(f"it is cut short of its {sizes['X']} × {sizes['Y']} pixels.")
        self._ycbcr_page = page if is_left_as_ycbcr(page) else None
        self._path, self._axes, self._cache = path, axes, cache
        self._order = [axes.index(axis) for axis in ["Y", "X", *others]]
        self._palette = page.colormap.T if page.photometric == PHOTOMETRIC.PALETTE else None
        channels = 3 if self._palette is not None else sizes[others[0]] if others else 1
        self.shape = (sizes["Y"], sizes["X"], channels)

        self._stored: Any
        if series.dataoffset is not None:  # uncompressed: one strip may be the whole file
            dtype = series.dtype.newbyteorder(series.parent.byteorder)
            self._stored = np.memmap(path, dtype, "r", series.dataoffset, series.shape)
            self._tile = (256, 256)
        else:
            self._stored = zarr.open_array(_WholeTiles(series.aszarr(level=0)), mode="r")
            self._tile = tuple(self._stored.chunks[axis] for axis in self._order[:2])
            require_decodable(*self._tile[::-1])

    def __getitem__(self, region: tuple[slice, slice]) -> np.ndarray:
        rows, columns = map(_pieces, region, self.shape[:2], self._tile, strict=True)
        parts = [self._cached_tile(r, c)[ys, xs] for (r, ys), (c, xs) in product(rows, columns)]
        across = len(columns)
        return np.vstack([np.hstack(parts[i : i + across]) for i in range(0, len(parts), across)])

    def _cached_tile(self, row: int, column: int) -> np.ndarray:
        key = (self._path, self.shape, row, column)
        return self._cache.get(key, partial(self._decode, row, column))

    def _decode(self, row: int, column: int) -> np.ndarray:
        height, width = self._tile
        spans = {
            "Y": slice(row * height, (row + 1) * height),
            "X": slice(column * width, (column + 1) * width),
        }
        try:
            tile = self._stored[tuple(spans.get(axis, slice(None)) for axis in self._axes)]
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"The image {self._path} is damaged: {error}") from error
        tile = np.asarray(tile).transpose(self._order)
        if self._ycbcr_page is not None:
            return to_rgb(tile, self._ycbcr_page)
        return np.atleast_3d(tile if self._palette is None else self._palette[tile])


class _WholeTiles(WrapperStore):
    """zarr asks for part of a tile at the image's edge, and tifffile serves only whole ones."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        tile = await super().get(key, prototype)
        if tile is None or byte_range is None:
            return tile
        return tile[byte_range.start : byte_range.end]


def _pieces(span: slice, length: int, tile: int) -> list[tuple[int, slice]]:
    """The tiles along one axis that a span touches, each with the part of it inside the span."""
    start, stop, _ = span.indices(length)
    touched = range(start // tile, (stop - 1) // tile + 1)
    return [(i, slice(max(start - i * tile, 0), stop - i * tile)) for i in touched]
