"""Guided domains: real strokes, random spots, suggestions, transfer, and the time of a new guide.

python benchmarks/guided.py [strokes] [markers] [curve] [suggestions] [transfer] [speed]

Scores are over the spots that carry no guide. The peers are scikit-learn's label spreading and
linear discriminant analysis on the same embedding, and the nearest guided spot in the tissue.
"""

import argparse
import logging
import time
from collections.abc import Callable, Iterator
from functools import cache
from itertools import permutations
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import results
from anndata import AnnData
from enlarged import cells
from sections import DATA, Section, annotated, ari
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.semi_supervised import LabelSpreading

import parcella

COUNTS = (1, 2, 5, 10, 20, 50)
SUGGESTED_ROUNDS = 2
LAYER_MARKERS = {
    "Layer1": "AQP4 RELN FABP7 MT1G",
    "Layer2": "HPCAL1 CUX2 LAMP5 C1QL2",
    "Layer3": "CARTPT ADCYAP1 MFGE8 FREM3",
    "Layer4": "RORB PVALB SYT2 NEFH",
    "Layer5": "PCP4 TRABD2A FEZF2 TOX",
    "Layer6": "KRT17 CCK CCN2 CTGF NTNG2",
    "WM": "MOBP MBP PLP1",
}
PAIRS = {
    "same donor": [("dlpfc", "151673", "151675"), ("dlpfc", "151674", "151676")],
    "other donor": [("dlpfc", "151673", "151510"), ("dlpfc", "151510", "151675")],
    "MERFISH": [
        ("merfish_hypothalamus", "bregma_-0.04", "bregma_-0.09"),
        ("merfish_hypothalamus", "bregma_-0.09", "bregma_-0.14"),
    ],
    "STARmap": [("starmap_mpfc", "BZ5", "BZ9")],
    "HER2": [("her2st", *pair) for pair in permutations(["H1", "A1", "B1", "E1"], 2)],
}


class Trial:
    """One section, embedded once."""

    def __init__(self, section: Section) -> None:
        self.section, (self.adata, self.truth, k) = section, section.load()
        parcella.find_domains(self.adata, k, use_rep=section.use_rep)
        self.unguided = self.adata.obs["domain"]

    def guided(self, guide: pd.Series, *, told: bool = True) -> pd.Series:
        self.adata.obs["guide"], k = guide, guide.nunique() if told else None
        parcella.find_domains(self.adata, k, guide="guide", use_rep=self.section.use_rep)
        return self.adata.obs["domain"]

    def scores(self, guide: pd.Series, **labels: object) -> dict[str, float]:
        labels = {"unguided": self.unguided, "guided": self.guided(guide)} | labels
        return {name: ari(self.truth.mask(guide.notna()), own) for name, own in labels.items()}

    def peers(self, guide: pd.Series) -> dict[str, np.ndarray]:
        codes, x = pd.factorize(guide)[0], self.adata.obsm["X_domain"].astype(float)
        known, points = codes >= 0, self.adata.obsm["spatial"]
        discriminant = LinearDiscriminantAnalysis("lsqr", shrinkage=0.1).fit(x[known], codes[known])
        spreading = LabelSpreading("knn", n_neighbors=15, alpha=0.9, max_iter=200)
        return {
            "nearest guide": KNeighborsClassifier(1)
            .fit(points[known], codes[known])
            .predict(points),
            "discriminant analysis": discriminant.predict(x),
            "label spreading": spreading.fit(x, codes).transduction_,
        }


trial_of = cache(Trial)


def random_spots(truth: pd.Series, count: int, seed: int, wrong: float = 0) -> pd.Series:
    """So many of each domain, but at most half of it; a share of them with another's label."""
    rng, truth = (
        np.random.default_rng(seed),
        truth.astype("category").cat.remove_unused_categories(),
    )
    codes, names = np.full(len(truth), -1), truth.cat.categories
    for code in range(len(names)):
        rows = np.flatnonzero(truth.cat.codes == code)
        codes[rng.choice(rows, np.clip(len(rows) // 2, 1, count), replace=False)] = code
    rows = np.flatnonzero(codes >= 0)
    rows = rng.choice(rows, round(wrong * len(rows)), replace=False)
    codes[rows] = (codes[rows] + rng.integers(1, len(names), len(rows))) % len(names)
    return pd.Series(pd.Categorical.from_codes(codes, names), truth.index)


def strokes(options: argparse.Namespace) -> pd.DataFrame:
    """The ARI with the strokes of Rahman et al. 2023."""
    rows = {}
    for path in sorted((options.data / "scribbles").glob("*.csv")):
        trial = trial_of(*annotated(options.data, [path.stem]))
        guide = pd.read_csv(path, index_col="spot")["label"].reindex(trial.adata.obs_names)
        chosen = {"guided, number not given": trial.guided(guide, told=False)}
        rows[path.stem] = trial.scores(guide, **chosen, **trial.peers(guide))
    return _with_mean(pd.DataFrame.from_dict(rows, orient="index").rename_axis("section"))


def markers(options: argparse.Namespace) -> pd.DataFrame:
    """The cortex after textbook markers of its layers alone: the ARI, and the share right."""
    rows = {}
    for section in annotated(options.data, ["dlpfc"]):
        adata, truth = (trial := trial_of(section)).adata, trial.truth.dropna()
        parcella.find_domains(adata, len(LAYER_MARKERS), guide=LAYER_MARKERS)
        rows[section.path.stem] = {
            "unguided": ari(trial.truth, trial.unguided),
            "guided": ari(trial.truth, adata.obs["domain"]),
            "share right": (
                adata.obs["domain"][truth.index].astype(str) == truth.astype(str)
            ).mean(),
        }
    return _with_mean(pd.DataFrame.from_dict(rows, orient="index").rename_axis("section"))


def curve(options: argparse.Namespace) -> pd.DataFrame:
    """Each tissue's ARI with so many random spots of each domain."""

    def scores(trial: Trial, seed: int) -> dict[str, float]:
        five, wrong = (random_spots(trial.truth, 5, seed, share) for share in (0, 0.1))
        row = {"unguided": trial.scores(five)["unguided"]}
        for count in COUNTS:
            row[f"{count} a domain"] = trial.scores(random_spots(trial.truth, count, seed))[
                "guided"
            ]
        return row | {"5, one in ten wrong": trial.scores(wrong)["guided"]}

    return _by_tissue(scores, options)


def suggestions(options: argparse.Namespace) -> pd.DataFrame:
    """From two spots of each domain, twenty more: those suggested, or random ones."""

    def scores(trial: Trial, seed: int) -> dict[str, float]:
        truth, start = trial.truth, random_spots(trial.truth, 2, seed)
        suggested = start
        for _ in range(SUGGESTED_ROUNDS):
            trial.guided(suggested)
            spots = trial.adata.uns["domain"]["suggestions"].index
            suggested = truth.where(suggested.notna() | truth.index.isin(spots))
        spots = start[start.isna()].sample(SUGGESTED_ROUNDS * len(spots), random_state=seed).index
        random = truth.where(start.notna() | truth.index.isin(spots))
        guides = {"2 a domain": start, "and 20 random": random, "and 20 suggested": suggested}
        return {name: trial.scores(guide)["guided"] for name, guide in guides.items()}

    return _by_tissue(scores, options)


def transfer(options: argparse.Namespace) -> pd.DataFrame:
    """The share of a second section that is right after a first one's whole annotation."""
    rows = []
    for kind, pairs in PAIRS.items():
        for tissue, *names in pairs:
            study = parcella.read([options.data / tissue / f"{name}.h5ad" for name in names])
            truth, first = study.obs.pop("annotation"), study.obs["section"] == names[0]
            study.obs["guide"] = truth.where(first)
            shared = study[:, study.varm["measured"].all(axis=1)] if study.varm else study
            alone, new = shared[first].copy(), shared[~first].copy()
            parcella.fit(alone, guide="guide").predict(new)
            parcella.find_domains(study, guide="guide")
            row = {"pair": kind, "from": names[0], "to": names[1]}
            for way, obs in ("", study.obs[~first]), ("model: ", new.obs):
                row |= {way + name: value for name, value in _carried(truth[~first], obs)}
            rows.append(row)
    return pd.DataFrame(rows).set_index(["pair", "from", "to"])


def _carried(truth: pd.Series, obs: pd.DataFrame) -> Iterator[tuple[str, float]]:
    truth, labels = truth.dropna().astype(str), obs["domain"][truth.notna()].astype(str)
    yield "share right", (truth == labels).mean()
    yield "confidence", obs["domain_confidence"].mean()
    if (cancer := truth.str.contains("cancer")).any():
        agree = cancer == labels.str.contains("cancer")
        yield "cancer or not, right", agree[truth != "undetermined"].mean()


def speed(options: argparse.Namespace) -> pd.DataFrame:
    """Seconds for the whole call with another guide, once the embedding is stored."""
    inputs = {"Visium": anndata.read_h5ad(options.data / "dlpfc" / "151674.h5ad")}
    if options.cells:
        inputs["MERFISH, tiled"] = anndata.concat(
            cells(options.data, options.cells), index_unique="_"
        )
    rows = {}
    for name, adata in inputs.items():
        _, *later = (_timed(adata, seed) for seed in range(3))
        rows[name] = {"spots": adata.n_obs, **pd.DataFrame(later).min()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("input")


def _timed(adata: AnnData, seed: int) -> dict[str, float]:
    adata.obs["guide"] = random_spots(adata.obs["annotation"], 30, seed)
    wall, cpu = time.perf_counter(), time.process_time()
    parcella.find_domains(adata, guide="guide")
    return {"seconds": time.perf_counter() - wall, "CPU seconds": time.process_time() - cpu}


def _by_tissue(
    scores: Callable[[Trial, int], dict[str, float]], options: argparse.Namespace
) -> pd.DataFrame:
    rows = [
        {"tissue": section.tissue} | scores(trial_of(section), seed)
        for section in annotated(options.data)
        for seed in options.seeds
    ]
    return _with_mean(pd.DataFrame(rows).groupby("tissue", sort=False).mean())


def _with_mean(table: pd.DataFrame) -> pd.DataFrame:
    table.loc["mean"] = table.mean()
    return table


PARTS = {part.__name__: part for part in (strokes, markers, curve, suggestions, transfer, speed)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="of random spots")
    parser.add_argument("--cells", type=int, default=1_000_000, help="0 times only Visium")
    arguments = parser.parse_args()
    logging.getLogger("parcella").setLevel(logging.ERROR)
    for part in arguments.parts:
        results.record(f"guide_{part}", PARTS[part](arguments))
