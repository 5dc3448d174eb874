"""Work on several cores, with results that do not depend on how many there are."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from parcella.core.arrays import blocks

MOST_THREADS = 8
BLOCK_SPOTS = 1 << 14


_thread = threading.local()


class _OneCore:
    """BLAS has one limit for the whole process: the first call sets it, and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._calls, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._calls == 0:
                self._limit.enter_context(_blas().limit(limits=1))
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            if self._calls == 0:
                self._limit.close()


_one_core = _OneCore()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _allowed_threads() -> int:
    """As many as NumPy may use, so that `OMP_NUM_THREADS` and a job's share of cores hold."""
    allowed = [library["num_threads"] for library in _blas().info()]
    return min(MOST_THREADS, max(allowed, default=os.cpu_count() or 1))


def thread_count() -> int:
    """How many threads the caller may start."""
    return 1 if getattr(_thread, "pooled", False) else _allowed_threads()


def threaded[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """The function of each item. Each runs on one core: BLAS rounds otherwise on several."""
    if thread_count() == 1:
        return list(map(function, items))
    with _one_core:
        if (threads := min(thread_count(), len(items))) < 2:
            return list(map(function, items))
        with ThreadPoolExecutor(threads, initializer=lambda: setattr(_thread, "pooled", 1)) as pool:
            return list(pool.map(function, items))


def serial[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """As `threaded`, but in this thread, and the function starts none either."""
    was_pooled, _thread.pooled = thread_count() == 1, True
    try:
        with _one_core:
            return list(map(function, items))
    finally:
        _thread.pooled = was_pooled


def alone[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """One call, with BLAS on one core. Its idle threads would spin, and slow the next step."""
    return threaded(lambda call: function(*call), [arguments])[0]


def by_spot(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """A row-wise function of the arrays, in blocks that keep its temporaries in the cache."""
    first, *others = blocks(len(arrays[0]), BLOCK_SPOTS)
    start = function(*(array[first] for array in arrays))
    if not others:
        return start
    result = np.empty((len(arrays[0]), *start.shape[1:]), start.dtype)
    result[first] = start

    def fill(block: slice) -> None:
        result[block] = function(*(array[block] for array in arrays))

    threaded(fill, others)
    return result


def over_spots(function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
    """The sum, in float64, of a function of blocks of the arrays' rows."""
    parts = threaded(
        lambda block: function(*(array[block] for array in arrays)),
        blocks(len(arrays[0]), BLOCK_SPOTS),
    )
    return sum(parts, np.zeros(parts[0].shape))
