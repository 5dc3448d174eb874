"""HAST and GCAST on many cells whose counts stay on disk: time, peak memory, and ARI by seed.

python benchmarks/networks_scale.py 250000 1000000
python benchmarks/networks_scale.py 10000000 --seeds 0 --methods gcast
"""

import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import results
import scale
import trials
from programs.harness import BYTES_PER_RSS_UNIT

import parcella


def measure(path: Path, n_domains: int, method: str, seed: int) -> dict:
    adata = parcella.read(path, stream=True)
    del adata.obs["annotation"]
    start = time.perf_counter()
    parcella.find_domains(adata, n_domains, method=method, random_state=seed)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_RSS_UNIT
    ari = scale.score(path, adata.obs["domain"].cat.codes.to_numpy())
    return {"seconds": seconds, "peak GB": peak / 1e9, "ARI": ari}


def main() -> None:
    parser = trials.parser(__doc__)
    parser.add_argument("sizes", nargs="+", type=int)
    parser.add_argument("--methods", nargs="+", default=["hast", "gcast"])
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the inputs between runs")
    parser.add_argument("--untimed", action="store_true", help="for a machine that is busy")
    options = parser.parse_args()
    aside = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with aside, tempfile.TemporaryDirectory() as scratch:
        for size in options.sizes:
            path = Path(options.inputs or scratch, f"cells_{size}.h5ad")
            cells, k = aside.submit(scale.prepare, "cells", options.data, size, path).result()
            for method, seed in product(options.methods, options.seeds):
                where = {"method": method, "cells": cells, "seed": seed}
                row = where | aside.submit(measure, path, k, method, seed).result()
                table = pd.DataFrame([row | {"seconds": None} if options.untimed else row])
                results.record("networks_scale", table, list(where))


if __name__ == "__main__":
    main()
