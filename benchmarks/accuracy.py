"""ARI on every annotated section, of Parcella's methods and their peers, on the same seeds.

benchmarks/install_peers                                   once
python benchmarks/accuracy.py
python benchmarks/accuracy.py --methods hast-paper gcast-paper --seeds 0

The annotated number of domains is given, but for `adaptive-chosen`. `no-space` is a mixture that
never sees the coordinates. The peers start from counts, so they skip the files without any.
"""

import argparse
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import results
import speed
import trials
from sections import TISSUES, Section, annotated

import parcella

METHODS = {
    "adaptive": {},
    "adaptive-chosen": {"n_domains": None},
    "hast": {"method": "hast"},
    "gcast": {"method": "gcast"},
    "hast-untrained": {"method": parcella.HAST(epochs=0)},
    "gcast-untrained": {"method": parcella.GCAST(epochs=0, dec_epochs=0)},
    "hast-paper": {"method": parcella.HAST.paper()},
    "gcast-paper": {"method": parcella.GCAST.paper()},
}
PEERS = ("banksy", "nichepca")
USUAL = ("adaptive", "adaptive-chosen", "hast", "gcast", *PEERS, "no-space")
COMPONENTS, GENES = 15, 2000


def without_space(section: Section, seed: int) -> dict:
    """A mixture with one covariance, on the leading components of the logged counts."""
    import scanpy as sc
    from sklearn.mixture import GaussianMixture

    adata, truth, n_domains = section.load()
    if section.use_rep is None:
        adata.X = adata.X.astype(np.float32)
        sc.pp.normalize_total(adata)
        sc.pp.log1p(adata)
        if adata.n_vars > GENES:
            sc.pp.highly_variable_genes(adata, n_top_genes=GENES)
        sc.pp.pca(adata, COMPONENTS, random_state=seed)
    mixture = GaussianMixture(n_domains, covariance_type="tied", random_state=seed)
    labels = mixture.fit_predict(adata.obsm["X_pca"][:, :COMPONENTS].astype(float))
    return trials.scored("no-space", section, seed, truth, labels)


def of_peer(peer: str, options: argparse.Namespace) -> pd.DataFrame:
    """All runs in one process, which compiles once. Those that miss the time limit are left out."""
    sections = [s for s in annotated(options.data, options.sections) if s.use_rep is None]
    truths = {section: section.load()[1] for section in sections}
    with tempfile.TemporaryDirectory() as folder:
        runs = {
            Path(folder, f"{index}_{seed}.npy"): (section, seed)
            for index, section in enumerate(sections)
            for seed in options.seeds
        }
        jobs = [
            {"program": peer, "input": str(section.path), "result": str(file.with_suffix(".json"))}
            | {"n_domains": truths[section].nunique(), "seed": seed, "repeats": 0}
            | {"cells": TISSUES[section.tissue] == "cells"}
            for file, (section, seed) in runs.items()
        ]
        with suppress(TimeoutError):
            speed.launch([*speed.script(peer), *map(json.dumps, jobs)], 60 * options.minutes)
        return pd.DataFrame(
            trials.scored(peer, section, seed, truths[section], np.load(file))
            for file, (section, seed) in runs.items()
            if file.exists()
        )


def runs_of(method: str, options: argparse.Namespace) -> pd.DataFrame:
    if method in PEERS:
        return of_peer(method, options)
    if method in METHODS:
        return trials.compare({method: METHODS[method]}, options)
    jobs = [(s, seed) for s in annotated(options.data, options.sections) for seed in options.seeds]
    return pd.DataFrame(trials.in_parallel(without_space, jobs, options.jobs))


if __name__ == "__main__":
    parser = trials.parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=[*METHODS, *USUAL[4:]], default=USUAL)
    parser.add_argument("--minutes", type=int, default=20, help="after which a peer is stopped")
    options = parser.parse_args()
    keys = ["variant", "tissue", "section"]
    for method in options.methods:
        if len(runs := runs_of(method, options)):
            by_section = runs.groupby(keys, sort=False).agg(
                seeds=("seed", trials.named_seeds), ari=("ari", "mean"), worst=("ari", "min")
            )
            results.record("accuracy", by_section, keys)
