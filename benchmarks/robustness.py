"""Whether the default's domains survive changes that should not matter, and what confidence means.

python benchmarks/robustness.py
"""

import logging

import numpy as np
import pandas as pd
import results
import trials
from anndata import AnnData
from sections import Section, annotated, ari

import parcella
from parcella.adapters.inputs import expression
from parcella.features.normalisation import log_normalise, normalise

SMALL_STRUCTURES = [("spots", 3000, 1.0), ("spots", 3000, 2.0), ("cells", 10_000, 2.0)]


def on_section(section: Section, seed: int) -> dict[str, object]:
    logging.getLogger("parcella").setLevel(logging.ERROR)
    adata, truth, n_domains = section.load()
    rng, points = np.random.default_rng(seed), adata.obsm["spatial"]

    def find(data: AnnData, k: int | None = n_domains, state: int = seed) -> pd.DataFrame:
        options = {"use_rep": section.use_rep, "random_state": state, "copy": True}
        return parcella.find_domains(data, k, **options).obs.loc[adata.obs_names]

    def changed(x: object = adata.X, spatial: np.ndarray = points) -> AnnData:
        return AnnData(x, adata.obs, adata.var, obsm=dict(adata.obsm) | {"spatial": spatial})

    found = find(adata)
    labels, sure = found["domain"], found["domain_confidence"].rank(method="first", pct=True) > 0.5
    turn = rng.uniform(0, 2 * np.pi)
    mirror = np.array([[np.cos(turn), np.sin(turn)], [np.sin(turn), -np.cos(turn)]])
    row = {
        "tissue": section.tissue,
        "ARI": ari(truth, labels),
        "confident half": ari(truth[sure], labels[sure]),
        "other half": ari(truth[~sure], labels[~sure]),
        "other seed": ari(labels, find(adata, state=seed + 100)["domain"]),
        "reordered": ari(labels, find(adata[rng.permutation(adata.n_obs)])["domain"]),
        "moved": ari(labels, find(changed(spatial=points @ mirror * 3.7))["domain"]),
        "domains if shuffled": find(changed(spatial=rng.permutation(points)), None)[
            "domain"
        ].nunique(),
    }
    if adata.X is None:
        return row
    counts = expression(adata).read()
    row["normalised"] = ari(truth, find(changed(normalise(counts, 1e4)))["domain"])
    row["logged"] = ari(truth, find(changed(log_normalise(counts, 1e4)))["domain"])
    return row


def small_structure(kind: str, platform: str, n_spots: int, effect: float, seed: int) -> dict:
    design = {"platform": platform, "n_spots": n_spots, "effect": effect, kind: True}
    adata = parcella.datasets.simulate(random_state=seed, **design)
    parcella.find_domains(adata, adata.obs["annotation"].nunique())
    table = pd.crosstab(adata.obs["annotation"], adata.obs["domain"])
    small = table.loc[table.sum(axis=1).idxmin()]
    best = (2 * small / (small.sum() + table.sum())).max()
    return {"structure": kind, "platform": platform, "effect": effect, "F1": best}


if __name__ == "__main__":
    options = trials.parser(__doc__).parse_args()
    jobs = [(s, seed) for s in annotated(options.data, options.sections) for seed in options.seeds]
    table = pd.DataFrame(trials.in_parallel(on_section, jobs, options.jobs))
    results.record("stability", table.groupby("tissue", sort=False).mean())
    kinds = "thin_layer", "niche"
    jobs = [
        (k, *design, seed) for k in kinds for design in SMALL_STRUCTURES for seed in range(10, 20)
    ]
    scores = pd.DataFrame(trials.in_parallel(small_structure, jobs, options.jobs))
    groups = scores.groupby(["structure", "platform", "effect"])["F1"]
    results.record("small_structures", groups.agg(["mean", "min"]))
