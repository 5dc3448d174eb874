import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from parcella.core.shards import THREADED_SPOTS, Shards
from parcella.core.threads import thread_count

OVERLAPPING = """
import threading, time
from threadpoolctl import threadpool_info
from parcella.core.threads import threaded

def blas():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

def call(start, length):
    time.sleep(start)
    seen.extend(threaded(lambda _: time.sleep(length) or max(blas()), [0]))

before, seen = blas(), []
calls = [threading.Thread(target=call, args=times) for times in ((0, 0.2), (0.1, 0.3))]
[each.start() for each in calls], [each.join() for each in calls]
print(seen, blas() == before)
"""
SEARCH = """
import numpy as np
from parcella.graphs import neighbours

class Watched(neighbours.KDTree):
    def query(self, *arguments, workers):
        print(workers)
        return super().query(*arguments, workers=workers)

neighbours.KDTree = Watched
neighbours.nearest(np.random.default_rng(0).random((50, 2)), 3)
"""
COHORT = """
import zlib, parcella

study = parcella.datasets.simulate_cohort([parcella.datasets.Section(1500)] * 2)
parcella.find_domains(study)
print(zlib.crc32(study.obs["domain_confidence"].to_numpy()), zlib.crc32(study.obsm["X_domain"]))
"""


def printed(code, threads):
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(threads))
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | limits, text=True).strip()


def test_overlapping_calls_each_get_one_blas_thread_and_give_the_others_back():
    assert printed(OVERLAPPING, 2) == "[1, 1] True"


def test_the_default_gives_the_same_bits_on_any_number_of_threads():
    assert printed(COHORT, 1) == printed(COHORT, 2)


@pytest.mark.parametrize("threads", [1, min(2, os.cpu_count())])
def test_the_neighbour_search_keeps_to_the_threads_allowed(threads):
    assert printed(SEARCH, threads) == str(threads)


@pytest.mark.parametrize(
    ("sizes", "are_large"),
    [
        ([THREADED_SPOTS - 1] * 3, False),
        ([THREADED_SPOTS] * 3, True),
        ([5 * THREADED_SPOTS] + [10] * 50, True),
    ],
)
def test_only_large_frames_go_to_other_threads(sizes, are_large):
    allowed, frames = thread_count(), Shards.of([np.zeros(size) for size in sizes])
    threads, inner = zip(
        *frames.map(lambda _: (threading.get_ident(), thread_count())).gather(), strict=True
    )
    assert (threading.get_ident() not in threads) == (are_large and allowed > 1)
    assert set(inner) == {1}
    assert thread_count() == allowed
