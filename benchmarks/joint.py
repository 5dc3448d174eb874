"""Several sections at once: accuracy, mixing, a domain that one section lacks, and stitching.

python benchmarks/joint.py
"""

from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import harmonypy
import numpy as np
import pandas as pd
import trials
from anndata import AnnData
from sections import ari

import parcella
from parcella.core.shards import Shards
from parcella.core.tissue import Frame, features_of
from parcella.datasets import Section, simulate_cohort

REAL = {
    "DLPFC 151673-6": [f"dlpfc/15167{i}" for i in (3, 4, 5, 6)],
    "MERFISH": [f"merfish_hypothalamus/bregma_-0.{i}" for i in ("04", "09", "14")],
    "mPFC": ["starmap_mpfc/BZ5", "starmap_mpfc/BZ9"],
    "two donors": ["dlpfc/151510", "dlpfc/151673"],
    "two panels": ["starmap_visual/BY3", "starmap_mpfc/BZ5"],
}
SIMULATED = {
    "simulated platforms": [Section(), Section(4000, "cells")],
    "simulated stages": [Section(), Section(missing=["Layer 1", "Layer 2"])],
}
METHODS = ("adaptive", "hast", "gcast")


def load(data: Path, study: str) -> AnnData:
    if study in SIMULATED:
        return simulate_cohort(SIMULATED[study], batch_effect=0.5)
    return parcella.read([data / f"{name}.h5ad" for name in REAL[study]])


def found(adata: AnnData, n_domains: int, **options: object) -> AnnData:
    """The domains of a copy that never saw the annotation."""
    blind = adata.copy()
    truth = blind.obs.pop("annotation")
    parcella.find_domains(blind, n_domains, **options)
    blind.obs["annotation"] = truth
    return blind


def harmony(frames: Shards[Frame], _: object) -> Shards[Frame]:
    """In the place of Parcella's own correction: Harmony's shift of each smoothed spot."""
    smoothed, batches = frames.map(Frame.smoothed).joined(), pd.DataFrame({"batch": frames.codes})
    corrected = harmonypy.run_harmony(smoothed, batches.astype(str), "batch", verbose=False).Z_corr
    features = features_of(frames).joined() + np.float32(corrected - smoothed)
    return frames.map(Frame.with_features, frames.split(features))


def jointly(data: Path, study: str, method: str, seed: int) -> dict[str, object]:
    adata = load(data, study)
    by_section = adata.obs.groupby("section", observed=True)
    options = {"method": method.split()[0], "random_state": seed}
    n_domains = by_section["annotation"].nunique().max()
    with (
        patch("parcella.integration.joint_space.align", harmony)
        if "Harmony" in method
        else nullcontext()
    ):
        joint = found(adata, n_domains, integrate="uncorrected" not in method, **options)
    scores = parcella.evaluate(joint, truth="annotation")
    row = {"study": study, "method": method, "pooled ARI": scores.loc["all", "ari"]}
    row |= {
        "per section": scores["ari"].drop("all").mean(),
        **scores.loc["all", ["ilisi", "clisi"]],
    }
    if method == "adaptive":
        parts = [adata[rows] for rows in by_section.indices.values()]
        alone = [found(part, part.obs["annotation"].nunique(), **options).obs for part in parts]
        row["run separately"] = np.mean([ari(obs["annotation"], obs["domain"]) for obs in alone])
    return row


def altered(data: Path, method: str, seed: int) -> dict[str, object]:
    """151674 without its white matter beside the three others, and 151674 cut in two."""
    adata, options = load(data, "DLPFC 151673-6"), {"method": method, "random_state": seed}
    chosen, white = adata.obs["section"] == "151674", adata.obs["annotation"] == "WM"
    obs = found(adata[~(chosen & white)], 7, **options).obs
    white_domain = obs.loc[obs["annotation"] == "WM", "domain"].mode()[0]
    whole = adata[chosen].copy()
    uncut = found(whole, 7, **options).obs["domain"]
    axis = whole.obsm["spatial"][:, seed % 2]
    whole.obs["section"] = np.where(axis > np.median(axis), "one", "other")
    return {
        "method": method,
        "share taken for white matter": (
            obs["domain"][obs["section"] == "151674"] == white_domain
        ).mean(),
        "stitched against uncut": ari(uncut, found(whole, 7, stitch=True, **options).obs["domain"]),
    }


def held_out(data: Path, index: int, seed: int) -> dict[str, object]:
    """A MERFISH section labelled by a model of the other two, and in a joint run."""
    adata = load(data, "MERFISH")
    name = adata.obs["section"].cat.categories[index]
    new, n_domains = adata.obs["section"] == name, adata.obs["annotation"].nunique()
    model = parcella.Model.from_result(found(adata[~new], n_domains, random_state=seed))
    runs = {"predicted": model.predict(adata[new], copy=True)}
    runs["joint"] = found(adata, n_domains, random_state=seed)[new]
    return {"section": name} | {
        k: ari(a.obs["annotation"], a.obs["domain"]) for k, a in runs.items()
    }


if __name__ == "__main__":
    options = trials.parser(__doc__).parse_args()
    methods = [*METHODS, "adaptive uncorrected", "adaptive with Harmony"]
    for work, cases, keys in [
        (jointly, [(s, m) for s in REAL | SIMULATED for m in methods], ["study", "method"]),
        (altered, [(method,) for method in METHODS], "method"),
        (held_out, [(0,), (1,), (2,)], "section"),
    ]:
        jobs = [(options.data, *case, seed) for case in cases for seed in options.seeds]
        rows = pd.DataFrame(trials.in_parallel(work, jobs, options.jobs))
        trials.show(rows.groupby(keys, sort=False).mean())
