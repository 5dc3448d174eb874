"""Time, peak memory and ARI against size, each run in a process of its own.

python benchmarks/scale.py cells 5000 100000 1000000 --programs adaptive hast gcast nichepca
python benchmarks/scale.py cells 10000000 --programs streamed command
python benchmarks/scale.py bins 3000 500000
python benchmarks/scale.py sections 4 40

`streamed` is the default method with the counts left on disk, `workers` the same on two local Dask
workers, and `command` the whole of `parcella run`.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import enlarged
import h5py
import numpy as np
import pandas as pd
import results
import speed
from anndata.io import read_elem
from sections import DATA, ari

PROGRAMS = (*speed.METHODS, "streamed", "workers", "command", "nichepca", "banksy")
KEYS = ["input", "program", "spots"]


def prepare(kind: str, data: Path, size: int, path: Path) -> tuple[int, int]:
    """Write the input unless it is there, and count its spots and its domains."""
    if not path.exists():
        enlarged.write(enlarged.KINDS[kind](data, size), path)
    truth = annotation(path)
    return len(truth), truth.nunique()


def annotation(path: Path) -> pd.Series:
    with h5py.File(path) as file:
        return pd.Series(read_elem(file["obs/annotation"]))


def score(path: Path, labels: np.ndarray | None) -> float:
    return np.nan if labels is None else ari(annotation(path), labels)


def measure(program: str, path: Path, n_domains: int, options: argparse.Namespace) -> dict:
    if program == "command":
        row = speed.run_command("adaptive", path, n_domains, options.seed)
        return {"s": row["fresh s"], "peak GB": row["peak GB"]}
    job = {"n_domains": n_domains, "cells": options.kind != "sections", "seed": options.seed}
    try:
        row = speed.run(program, path, 60 * options.minutes, repeats=0, rehearse=True, **job)
    except TimeoutError as reason:
        return {"note": f"{reason} (limit {options.minutes} min)"}
    return {"s": row["warm s"], "peak GB": row["peak GB"], "labels": row["labels"]}


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("kind", choices=enlarged.KINDS)
    parser.add_argument("sizes", nargs="*", type=int)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=["adaptive"])
    parser.add_argument("--minutes", type=int, default=10, help="after which a run is stopped")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the inputs between runs")
    options = parser.parse_args()
    # A child's peak memory starts from its parent's, so this process holds nothing large.
    aside = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with aside, tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            path = Path(options.inputs or scratch, f"{options.kind}_{size}.h5ad")
            spots, n_domains = aside.submit(
                prepare, options.kind, options.data, size, path
            ).result()
            for program in options.programs:
                row = measure(program, path, n_domains, options)
                row["ARI"] = aside.submit(score, path, row.pop("labels", None)).result()
                where = {"input": options.kind, "program": program, "spots": spots}
                results.record("scale", pd.DataFrame([where | row]), KEYS)


if __name__ == "__main__":
    main()
