"""The whole `parcella run` beside `find_domains` alone, on the same file in the same run.

python benchmarks/command.py cells 1000000 bins 500000
python benchmarks/command.py cells 10000000 --streamed

`find_domains` is warm and has the counts in memory, or with --streamed on disk. The command starts
in a new process, reads the file, and writes the markers, the report and all its files.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import results
import scale
import speed
from sections import DATA


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("sizes", nargs="+", metavar="KIND SIZE")
    parser.add_argument("--streamed", action="store_true")
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the inputs between runs")
    options = parser.parse_args()
    # A child's peak memory starts from its parent's, so this process holds nothing large.
    aside = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with aside, tempfile.TemporaryDirectory() as scratch:
        for kind, size in zip(options.sizes[::2], map(int, options.sizes[1::2]), strict=True):
            path = Path(options.inputs or scratch, f"{kind}_{size}.h5ad")
            spots, n_domains = aside.submit(scale.prepare, kind, options.data, size, path).result()
            job = {"n_domains": n_domains, "cells": True, "seed": 0, "repeats": 0, "rehearse": True}
            alone = speed.run("streamed" if options.streamed else "adaptive", path, **job)["warm s"]
            whole = speed.run_command("adaptive", path, n_domains, seed=0)
            row = {
                "Input": f"{spots:,} {kind}",
                "`find_domains`, s": alone,
                "Command, s": whole["fresh s"],
                "Ratio": whole["fresh s"] / alone,
                "Command's peak, GB": whole["peak GB"],
            }
            results.record("command", pd.DataFrame([row]), ["Input"])


if __name__ == "__main__":
    main()
