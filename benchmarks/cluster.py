"""Two Dask workers on this machine: their time beside a local run's, and the client's memory.

python benchmarks/cluster.py time
python benchmarks/cluster.py memory 1 2 4

`time` is for 40 Visium sections in one streamed file. `memory` is for studies of so many million
cells, with a file for each section. The scheduler and the workers have processes of their own.
"""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import results
import scale
from distributed import Client, LocalCluster
from programs.harness import BYTES_PER_RSS_UNIT
from sections import DATA

import parcella

SECTIONS, SECTION_CELLS, REPEATS = 40, 250_000, 2


def timed(path: Path, n_domains: int, address: str) -> dict:
    """The best of some runs of each kind, in turns, after one to warm up."""
    seconds, labels = {"Local, s": [], "Two workers, s": []}, []
    with Client(address) as client:
        for _ in range(1 + REPEATS):
            for times, own in zip(seconds.values(), (None, client), strict=True):
                start = time.perf_counter()
                adata = parcella.read(path, stream=True)
                parcella.find_domains(adata, n_domains, client=own)
                parcella.markers(adata, client=own)
                times.append(time.perf_counter() - start)
                labels.append(adata.obs["domain"])
    local, remote = (min(times[1:]) for times in seconds.values())
    row = {"Spots": adata.n_obs} | dict(zip(seconds, (local, remote), strict=True))
    return row | {"Ratio": remote / local, "Same labels": all(map(labels[0].equals, labels))}


def weighed(paths: list[Path], n_domains: int, address: str) -> dict:
    adata = parcella.read(paths, stream=True)
    after_reading = peak()
    parcella.find_domains(adata, n_domains, client=address)
    return {"Cells": adata.n_obs, "After reading, GB": after_reading, "Client's peak, GB": peak()}


def peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_RSS_UNIT / 1e9


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("measure", choices=["time", "memory"])
    parser.add_argument("millions", nargs="*", type=int)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the inputs between runs")
    options = parser.parse_args()
    kind, size = ("sections", SECTIONS) if options.measure == "time" else ("cells", SECTION_CELLS)
    aside = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    environment = dict(os.environ)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    # Dask set this for its workers, and it would leave the local run one thread.
    os.environ.clear()
    os.environ.update(environment)
    with aside, cluster, tempfile.TemporaryDirectory(dir=options.inputs) as scratch:
        path = Path(options.inputs or scratch, f"{kind}_{size}.h5ad").resolve()
        n_domains = aside.submit(scale.prepare, kind, options.data, size, path).result()[1]
        if options.measure == "time":
            row = aside.submit(timed, path, n_domains, cluster.scheduler_address).result()
            results.record("cluster_time", pd.DataFrame([row]))
        for millions in options.millions:
            n_sections = millions * 1_000_000 // size
            paths = [Path(scratch, f"{millions}_{i}.h5ad") for i in range(n_sections)]
            for copy in paths:
                copy.hardlink_to(path)
            row = aside.submit(weighed, paths, n_domains, cluster.scheduler_address).result()
            results.record("cluster_memory", pd.DataFrame([row]), ["Cells"])


if __name__ == "__main__":
    main()
