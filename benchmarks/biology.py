"""Markers beside scanpy and Moran's I beside squidpy, on a Visium section and 100,000 cells.

Parcella's time runs from counts to the table. The peers are timed twice, warm: from counts too,
and for their statistic alone, given normalised values and a graph.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import results
import scanpy
import squidpy
from anndata import AnnData
from sections import DATA

import parcella


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(adata: AnnData, repeats: int) -> dict[str, tuple[float, float, float]]:
    """For each statistic: Parcella's seconds, the peer's preparation, the peer's statistic."""
    peer = adata.copy()
    logging = seconds(lambda: (scanpy.pp.normalize_total(peer), scanpy.pp.log1p(peer)))
    graph = seconds(lambda: squidpy.gr.spatial_neighbors(peer, coord_type="generic", n_neighs=6))
    return {
        "markers": (
            seconds(lambda: parcella.markers(adata), repeats),
            logging,
            seconds(lambda: scanpy.tl.rank_genes_groups(peer, "domain", method="wilcoxon")),
        ),
        "Moran's I": (
            seconds(lambda: parcella.spatial_genes(adata), repeats),
            logging + graph,
            seconds(lambda: squidpy.gr.spatial_autocorr(peer, genes=peer.var_names), repeats),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    visium = parcella.read(parser.parse_args().data / "formats" / "visium_cytassist")
    visium.X = visium.X.astype(np.float32)
    parcella.find_domains(visium, 8)
    cells = parcella.datasets.simulate(n_spots=100_000, n_genes=300, platform="cells")
    cells.obs["domain"] = cells.obs["annotation"]
    warnings.simplefilter("ignore")
    measure(cells[::100].copy(), 1)  # the peers compile here
    rows = [
        {"Input": f"{name}, {adata.n_obs:,} × {adata.n_vars:,}", "Statistic": statistic}
        | {"Parcella, s": ours, "Peer, s": preparing + theirs, "Peer's test alone, s": theirs}
        for name, adata in {"Visium": visium, "Cells": cells}.items()
        for statistic, (ours, preparing, theirs) in measure(adata, 3).items()
    ]
    results.record("biology", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
