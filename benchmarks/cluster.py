"""Two Dask workers on this machine: their time beside a local run's, and the client's memory.

python benchmarks/cluster.py time
python benchmarks/cluster.py memory 4 50
python benchmarks/cluster.py memory 4 --command

`time` is for 40 Visium sections in one streamed file. `memory` is for studies of so many million
cells, with a file for each section. The client has a process of its own.
"""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from threading import Thread

import pandas as pd
import psutil
import results
import scale
from distributed import Client, LocalCluster
from programs.harness import BYTES_PER_RSS_UNIT
from sections import DATA

import parcella
from parcella.cli import main as command

SECTIONS, SECTION_CELLS, REPEATS = 40, 250_000, 2


def timed(path: Path, n_domains: int, address: str) -> pd.DataFrame:
    """The best of some runs of each kind, in turns, after one to warm up."""
    calls = {"`find_domains`": partial(parcella.find_domains, n_domains=n_domains)}
    calls["`markers`"], runs, labels = parcella.markers, [], []
    with Client(address) as client:
        places = {"Local, s": None, "Two workers, s": client}
        for turn, place in product(range(1 + REPEATS), places):
            adata = parcella.read(path, stream=True)
            for name, call in calls.items():
                start = time.perf_counter()
                call(adata, client=places[place])
                runs.append((turn, name, place, time.perf_counter() - start))
            labels.append(adata.obs["domain"])
    if not all(map(labels[0].equals, labels)):
        raise SystemExit("The workers' labels differ from the local run's.")
    warm = pd.DataFrame(runs, columns=["turn", "Call", "place", "s"]).query("turn > 0")
    table = warm.pivot_table("s", "Call", "place", "min")
    return table.assign(Ratio=table["Two workers, s"] / table["Local, s"])


def weighed(paths: list[Path], n_domains: int, address: str, whole: bool) -> dict:
    """`whole` runs the command, in place of `read` and `find_domains`."""
    peaks, start = [0], time.perf_counter()
    Thread(target=watch, args=[peaks], daemon=True).start()
    if whole:
        with tempfile.TemporaryDirectory(dir=paths[0].parent) as out:
            options = ["--out", out, "--domains", n_domains, "--scheduler", address]
            if command(["run", *map(str, [*paths, *options])]):
                raise SystemExit("The command failed.")
    else:
        parcella.find_domains(parcella.read(paths, stream=True), n_domains, client=address)
    return {
        "Job": "`parcella run`" if whole else "`read` and `find_domains`",
        "Million cells": len(paths) * SECTION_CELLS // 1_000_000,
        "Seconds": time.perf_counter() - start,
        "Needed, GB": peaks[0] / 1e9,
        "With mapped files, GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        * BYTES_PER_RSS_UNIT
        / 1e9,
    }


def watch(peaks: list[int]) -> None:
    """Linux keeps no peak of the memory that is not a file's, and so cannot be taken back."""
    process = psutil.Process()
    while True:
        memory = process.memory_info()
        peaks[0] = max(peaks[0], memory.rss - memory.shared)
        time.sleep(0.005)


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("measure", choices=["time", "memory"])
    parser.add_argument("millions", nargs="*", type=int)
    parser.add_argument("--command", action="store_true", help="weigh the whole command")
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
            table = aside.submit(timed, path, n_domains, cluster.scheduler_address).result()
            results.record("cluster_time", table)
        for millions in options.millions:
            n_sections = millions * 1_000_000 // size
            paths = [Path(scratch, f"{millions}_{i}.h5ad") for i in range(n_sections)]
            for copy in paths:
                copy.hardlink_to(path)
            job = paths, n_domains, cluster.scheduler_address, options.command
            row = aside.submit(weighed, *job).result()
            results.record("cluster_memory", pd.DataFrame([row]), ["Job", "Million cells"])


if __name__ == "__main__":
    main()
