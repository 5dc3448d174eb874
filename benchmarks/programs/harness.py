"""What every timed program shares. It runs in the peers' environment too, so without Parcella."""

import json
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
# Enough for scanpy to compile the neighbour search that it uses on large inputs.
REHEARSED_SPOTS = 8500


@dataclass
class Job:
    program: str
    input: str
    n_domains: int
    cells: bool
    seed: int
    #: Warm runs after the first; the median counts.
    repeats: int
    result: str
    #: For large inputs: warm up on a few spots, and then time one run.
    rehearse: bool = False
    #: Set by a program that runs only part of its training: what the rest would have taken.
    skipped_seconds: float = 0.0


def measure(find: Callable[[AnnData, Job], object], readers: dict | None = None) -> None:
    """Run each job given on the command line."""
    for argument in sys.argv[1:]:
        run(find, Job(**json.loads(argument)), readers)


def run(find: Callable[[AnnData, Job], object], job: Job, readers: dict | None) -> None:
    """Run once cold, then warm, and write the result."""

    def timed(adata: AnnData) -> tuple[object, float]:
        start = time.perf_counter()
        return find(adata, job), time.perf_counter() - start + job.skipped_seconds

    adata = (readers or {}).get(job.program, read)(Path(job.input))
    if job.rehearse:
        few = slice(REHEARSED_SPOTS)
        timed(AnnData(adata.X[few].copy(), obsm={"spatial": adata.obsm["spatial"][few].copy()}))
    labels, first = timed(adata)
    finished = time.time() + job.skipped_seconds
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * BYTES_PER_RSS_UNIT
    warm = [timed(read(Path(job.input)))[1] for _ in range(job.repeats)]
    seconds = float(np.median(warm)) if warm else first if job.rehearse else np.nan
    np.save(Path(job.result).with_suffix(".npy"), pd.factorize(pd.Series(labels))[0].astype("i2"))
    Path(job.result).write_text(json.dumps({"finished": finished, "warm": seconds, "peak": peak}))


def read(path: Path) -> AnnData:
    """An .h5ad without its annotation, or a Space Ranger folder as scanpy reads it."""
    if path.suffix == ".h5ad":
        adata = anndata.read_h5ad(path)
        adata.obs = adata.obs.drop(columns="annotation", errors="ignore")
        return adata
    import scanpy as sc

    matrix = path / "filtered_feature_bc_matrix"
    packed = matrix.with_suffix(".h5")
    adata = sc.read_10x_h5(packed) if packed.exists() else sc.read_10x_mtx(matrix)
    adata.var_names_make_unique()
    table = next(path.glob("spatial/tissue_positions*.csv"))
    positions = pd.read_csv(table, header=None, index_col=0)
    adata.obsm["spatial"] = positions.loc[adata.obs_names, [5, 4]].to_numpy(float)
    return adata


def bisect(partition: Callable[[float], np.ndarray], n_domains: int) -> np.ndarray:
    """The labels at the Leiden resolution that gives the number of domains asked for."""
    low, high = 0.0, 2.0
    for _ in range(15):
        resolution = (low + high) / 2
        labels = partition(resolution)
        found = len(np.unique(labels))
        if found == n_domains:
            break
        low, high = (resolution, high) if found < n_domains else (low, resolution)
    return labels
