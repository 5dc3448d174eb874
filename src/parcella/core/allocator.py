"""How the C library hands out memory in the command, and in a Dask worker that Parcella uses.

Memory that glibc returns to the system must be paged in afresh for the next temporary array.
Dask makes it return all at once, which doubles the time of Parcella's steps.
"""

import ctypes
import os
import platform

# The parameters of mallopt(3), and the values that glibc would settle on if left alone.
TRIM_THRESHOLD, MMAP_THRESHOLD, ARENA_MAX = -1, -3, -8
REUSING = {TRIM_THRESHOLD: 64 << 20, MMAP_THRESHOLD: 32 << 20}
INITIAL_MMAP_THRESHOLD = 128 << 10


def share_memory() -> None:
    """Let each thread reuse what the others freed. This lasts, so it is not for a library call."""
    _set(REUSING | {TRIM_THRESHOLD: 256 << 20, ARENA_MAX: 1})


def reuse_memory(wanted: bool) -> None:
    """Keep up to 64 MB of freed memory for reuse, or go back to what Dask had set."""
    if trim := os.environ.get("MALLOC_TRIM_THRESHOLD_"):
        mmap = os.environ.get("MALLOC_MMAP_THRESHOLD_", INITIAL_MMAP_THRESHOLD)
        _set(REUSING if wanted else {TRIM_THRESHOLD: int(trim), MMAP_THRESHOLD: int(mmap)})


def _set(parameters: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in parameters.items():
            ctypes.CDLL(None).mallopt(parameter, value)
