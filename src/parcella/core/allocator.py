"""How a Dask worker's C library hands out memory while Parcella uses it.

Dask makes glibc return freed memory to the system at once. Every temporary array is then paged
in afresh, which doubles the time of Parcella's steps.
"""

import ctypes
import os
import platform

# The parameters of mallopt(3), and the values that glibc would settle on if left alone.
TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3
REUSING = {TRIM_THRESHOLD: 64 << 20, MMAP_THRESHOLD: 32 << 20}
INITIAL_MMAP_THRESHOLD = 128 << 10


def reuse_memory(wanted: bool) -> None:
    """Keep up to 64 MB of freed memory for reuse, or go back to what Dask had set."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_")
    if trim and platform.libc_ver()[0] == "glibc":
        mmap = os.environ.get("MALLOC_MMAP_THRESHOLD_", INITIAL_MMAP_THRESHOLD)
        before = {TRIM_THRESHOLD: int(trim), MMAP_THRESHOLD: int(mmap)}
        for parameter, value in (REUSING if wanted else before).items():
            ctypes.CDLL(None).mallopt(parameter, value)
