"""Decoded tiles, within one limit of memory."""

from collections import OrderedDict
from collections.abc import Callable, Hashable

import numpy as np

CACHE_BYTES = 192 << 20


class TileCache:
    """The tiles used last, as neighbouring patches share them. One cache serves many slides."""

    def __init__(self) -> None:
        self._tiles: OrderedDict[Hashable, np.ndarray] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable, decode: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self._tiles:
            self._tiles[key] = decode()
            self._bytes += self._tiles[key].nbytes
        self._tiles.move_to_end(key)
        while self._bytes > CACHE_BYTES and len(self._tiles) > 2:
            self._bytes -= self._tiles.popitem(last=False)[1].nbytes
        return self._tiles[key]
