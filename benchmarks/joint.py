"""Several sections at once: accuracy, what some sections lack, a saved model, and many sections.

python benchmarks/joint.py pooled methods lesion patients pieces
python benchmarks/joint.py many                             seconds against the number of sections
"""

import logging
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import results
import studies
import trials
from anndata import AnnData
from sections import ari

import parcella

RUNS = {"Default": True, "integrate=False": False}
PATIENT_DOMAINS = 6
MODELS = {
    "Cortex, the next section": (studies.DONOR[:1], studies.DONOR[1]),
    "Hypothalamus, a third section": (studies.MERFISH[:2], studies.MERFISH[2]),
    "Prefrontal cortex, another mouse": (["starmap_mpfc/BZ5"], "starmap_mpfc/BZ9"),
}


def found(study: AnnData, n_domains: int | None, **options: object) -> pd.Series:
    """The domains of a copy that never saw the annotation."""
    logging.getLogger("parcella").setLevel(logging.ERROR)
    blind = study.copy()
    del blind.obs["annotation"]
    parcella.find_domains(blind, n_domains, **options)
    return blind.obs["domain"]


def pooled(data: Path, name: str, seed: int) -> dict:
    """The ARI over the spots of all sections together."""
    study = studies.STUDIES[name](data)
    truth = study.obs["annotation"]
    scores = {
        run: ari(truth, found(study, truth.nunique(), integrate=integrate, random_state=seed))
        for run, integrate in RUNS.items()
    }
    return {"case": name} | scores


def methods(data: Path, method: str, seed: int) -> dict:
    """One donor's sections together and one by one, and how well the embedding mixes them."""
    study, options = studies.whole(data, studies.DONOR), {"method": method, "random_state": seed}
    n_domains, sections = study.obs["annotation"].nunique(), study.obs["section"]
    parts = [study[sections == name] for name in sections.cat.categories]
    alone = [ari(part.obs["annotation"], found(part, n_domains, **options)) for part in parts]
    truth = study.obs.pop("annotation")
    parcella.find_domains(study, n_domains, **options)
    study.obs["annotation"] = truth
    scores = parcella.evaluate(study, truth="annotation")
    return {
        "case": method,
        "ARI of a section, together": scores["ari"].drop("all").mean(),
        "One by one": np.mean(alone),
        "Mixing (iLISI)": scores.loc["all", "ilisi"],
        "Purity (cLISI)": scores.loc["all", "clisi"],
    }


def lesion(data: Path, percent: int, seed: int) -> dict:
    """The F1 of the domain that is most like the lesion, and of all that lie mostly in it."""
    study, row = studies.with_lesion(data, percent / 100), {"case": f"{percent} %"}
    inside = study.obs["annotation"] == "lesion"
    for run, integrate in RUNS.items():
        table = pd.crosstab(found(study, None, integrate=integrate, random_state=seed), inside)
        row[run] = (2 * table[True] / (table.sum(axis=1) + inside.sum())).max()
        if integrate:
            own = table[table[True] > table[False]].sum()
            row["Default, its domains together"] = 2 * own[True] / (own.sum() + inside.sum())
    return row


def patients(data: Path, run: str, seed: int) -> dict:
    """A domain counts as cancer if most of its annotated spots are."""
    study = parcella.read([data / f"{name}.h5ad" for name in studies.PATIENTS])
    domains = found(study, PATIENT_DOMAINS, integrate=RUNS[run], random_state=seed)
    obs = study.obs.assign(domain=domains).dropna(subset=["annotation", "domain"])
    cancer = obs["annotation"].astype(str).str.contains("cancer")
    called = cancer.groupby(obs["domain"], observed=True).transform("mean") > 0.5
    errors = (called.astype(float) - cancer).groupby(obs["section"], observed=True).mean()
    scores = {
        "Error in the share of cancer": errors.abs().mean(),
        "ARI with the annotation": ari(obs["annotation"], obs["domain"]),
        "ARI with the patient": ari(study.obs["section"], domains),
    }
    return {"case": run} | scores


def pieces(data: Path, name: str, seed: int) -> dict:
    """How many spots of a piece get the label that they get as part of their whole section."""
    known, new = studies.whole(data, MODELS[name][0]), studies.section(data, MODELS[name][1])
    genes = known.var_names.intersection(new.var_names)
    known, new = known[:, genes].copy(), new[:, genes].copy()
    truth, n_domains = new.obs.pop("annotation"), known.obs.pop("annotation").nunique()
    model = parcella.fit(known, n_domains, random_state=seed)
    labels = model.predict(new, copy=True).obs["domain"].to_numpy()

    def kept(piece: np.ndarray) -> float:
        alone = model.predict(new[piece].copy(), copy=True).obs["domain"].to_numpy()
        return np.mean(alone == labels[piece])

    quarter = (new.obsm["spatial"] > np.median(new.obsm["spatial"], axis=0)) @ [1, 2]
    scores = {
        "ARI, whole section": ari(truth, labels),
        "Kept in a quarter": np.mean([kept(quarter == each) for each in range(4)]),
        "Kept in one region": np.mean([kept(truth == each) for each in truth.dropna().unique()]),
    }
    return {"case": name} | scores


def many(counts: list[int]) -> pd.DataFrame:
    """The same cells as so many sections, and as one."""
    found(studies.cores(2), 4)
    rows = []
    for count in counts:
        study = studies.cores(count)
        truth, row = study.obs["annotation"], {"Sections": count, "Cells": study.n_obs}
        for name, key in {"": "section", ", as one section": ""}.items():
            start = time.perf_counter()
            labels = found(study, truth.nunique(), library_key=key)
            row |= {f"Seconds{name}": time.perf_counter() - start, f"ARI{name}": ari(truth, labels)}
        rows.append(row)
    return pd.DataFrame(rows)


PARTS = {
    "pooled": (pooled, studies.STUDIES),
    "methods": (methods, ("adaptive", "hast", "gcast")),
    "lesion": (lesion, (15, 30, 60)),
    "patients": (patients, RUNS),
    "pieces": (pieces, MODELS),
}

if __name__ == "__main__":
    parser = trials.parser(__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS, "many"])
    parser.add_argument("--counts", nargs="+", type=int, default=[20, 200, 2000])
    options = parser.parse_args()
    for part in options.parts:
        if part == "many":
            results.record("joint_many", many(options.counts))
            continue
        work, cases = PARTS[part]
        jobs = product([options.data], cases, options.seeds)
        rows = pd.DataFrame(trials.in_parallel(work, jobs, options.jobs))
        results.record(f"joint_{part}", rows.groupby("case", sort=False).mean())
