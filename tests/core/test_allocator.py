import os
import platform
import subprocess
import sys

import pytest

PROGRAM = """
import resource
from parcella.core.allocator import reuse_memory

for wanted in True, False:
    reuse_memory(wanted)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        bytearray(1 << 20)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Dask's setting is for glibc")
def test_a_worker_reuses_freed_memory_only_while_it_is_asked_to():
    as_dask_starts_it = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    faults = subprocess.check_output([sys.executable, "-c", PROGRAM], env=as_dask_starts_it)
    reusing, afterwards = map(int, faults.split())
    assert afterwards > 20 * reusing
