"""The figures of HAST's and GCAST's papers and programs, beside the presets' and the tuned ones.

python benchmarks/papers.py accuracy --versions preset tuned --methods hast gcast
python benchmarks/papers.py speed

The four cortex sections of one donor are run with every seed, and all else with the first.
"""

import argparse
import time
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import pandas as pd
import results
import studies
import trials
from sections import annotated

import parcella
from parcella.clustering.partitioners import PARTITIONERS
from parcella.metrics.agreement import agreement

VERSIONS = {
    "preset": {"hast": parcella.HAST.paper(), "gcast": parcella.GCAST.paper()},
    "tuned": {"hast": parcella.HAST(), "gcast": parcella.GCAST()},
}
#: One run each of the authors' programs on 151674, on two cores and without an image.
AUTHORS_SECONDS = {"hast": 1079, "gcast": 815}
JOINT = "joint"
DONOR = tuple(Path(name).name for name in studies.DONOR)
CORTEX = (*DONOR, "151507", "151510", "151669", "151671")
HER2 = "A1", "B1", "E1", "H1"
SCORES = {"ari": "ARI", "nmi": "NMI", "ami": "AMI", "fowlkes_mallows": "FMI"}


@dataclass(frozen=True)
class Figure:
    """`clusterers` says how the scores of five become one; None takes the method's own one."""

    method: str
    data: str
    sections: tuple[str, ...]
    published: dict[str, float | None]
    clusterers: str | None = None
    average: str = "mean"

    def rows(self, runs: pd.DataFrame) -> list[dict]:
        runs = runs[(runs["method"] == self.method) & runs["section"].isin(self.sections)]
        runs = runs[runs["clusterer"].notna() == bool(self.clusterers)]
        runs = runs[runs.groupby("seed")["section"].transform("nunique") == len(self.sections)]
        if self.clusterers == "best":
            runs = runs.loc[runs.groupby("section")["ari"].idxmax()]
        scores = runs.groupby("section")[list(self.published)].mean().agg(self.average)
        return [
            {"method": self.method, "data": self.data, "score": SCORES.get(score, score)}
            | {"seeds": trials.named_seeds(runs["seed"]), "published": value}
            | {"measured": scores[score]}
            for score, value in self.published.items()
        ]


def of_gcast(*values: float) -> dict[str, float | None]:
    names = "ari", "nmi", "purity", "ami", "homogeneity", "completeness"
    return dict(zip(names, values, strict=False))


FIGURES = [
    Figure("hast", "Cortex, mean", CORTEX, {"ari": 0.63, "nmi": 0.70, "fowlkes_mallows": 0.72}),
    Figure("hast", "Cortex, mean of 151673 to 151676", DONOR, {"ari": None}),
    Figure("hast", "151674, against the authors' program", ("151674",), {"ari": 0.47}),
    Figure("hast", "Anterior mouse brain", ("section1",), {"ari": 0.50, "fowlkes_mallows": 0.52}),
    Figure("hast", "Breast cancer", ("block_a",), {"ari": 0.60, "fowlkes_mallows": 0.63}),
    Figure("hast", "HER2, mean", HER2, {"ari": (0.25 + 0.18) / 2}),
    Figure(
        "gcast",
        "Cortex, median, best of five clusterers",
        CORTEX,
        of_gcast(0.60, 0.70, 0.81, 0.70, 0.72, 0.68),
        "best",
        "median",
    ),
    Figure(
        "gcast",
        "Cortex, mean of five clusterers",
        CORTEX,
        of_gcast(0.53, 0.66, 0.77, 0.66, 0.68, 0.64),
        "mean",
    ),
    Figure("gcast", "151674, best of five", ("151674",), of_gcast(0.64, 0.73, 0.82), "best"),
    Figure("gcast", "151674, mean of five", ("151674",), of_gcast(0.58, 0.71, 0.78), "mean"),
    Figure("gcast", "Cortex, mean of 151673 to 151676", DONOR, {"ari": None}),
    Figure("gcast", "151674, against the authors' program", ("151674",), {"ari": 0.53}),
    Figure("gcast", "Visual cortex, STARmap", ("BY3",), {"ari": 0.63}),
    Figure("gcast", "151673 to 151676 together", (JOINT,), of_gcast(0.57, 0.70, 0.78)),
]


def run(version: str, method: str, name: str, seed: int, five: bool, data: Path) -> list[dict]:
    """Further clusterers reuse the embedding."""
    if name == JOINT:
        adata, use_rep = studies.whole(data, studies.DONOR), None
        truth = adata.obs.pop("annotation")
    else:
        [section] = annotated(data, [name])
        (adata, truth, _), use_rep = section.load(), section.use_rep
    settings = VERSIONS[version][method]
    if settings.voters and name in HER2:
        settings = replace(settings, voters=20)  # as the paper does on these coarse arrays
    options = {"method": settings, "use_rep": use_rep, "random_state": seed}
    rows, known = [], truth.notna()
    for clusterer in None, *(PARTITIONERS if five else ()):
        parcella.find_domains(adata, truth.nunique(), clusterer=clusterer, **options)
        scores = agreement(truth[known].factorize()[0], adata.obs["domain"][known].factorize()[0])
        where = {"method": method, "section": name, "seed": seed, "clusterer": clusterer}
        rows.append(where | scores)
    return rows


def accuracy(options: argparse.Namespace) -> None:
    first, figures = options.seeds[0], [f for f in FIGURES if f.method in options.methods]
    wanted = {(figure.method, name) for figure in figures for name in figure.sections}
    five = {(f.method, name, first) for f in figures if f.clusterers for name in f.sections}
    for version in options.versions:
        jobs = [
            (version, method, name, seed, (method, name, seed) in five, options.data)
            for (method, name), seed in product(sorted(wanted), options.seeds)
            if seed == first or name in DONOR
        ]
        runs = pd.concat(map(pd.DataFrame, trials.in_parallel(run, jobs, options.jobs)))
        rows = [row for figure in figures for row in figure.rows(runs.reset_index())]
        table = pd.DataFrame(rows).assign(version=version)
        results.record("papers", table, ["version", "method", "data", "score"])


def speed(options: argparse.Namespace) -> None:
    [section], rows = annotated(options.data, ["151674"]), []
    settings = {f"{name}-paper": preset for name, preset in VERSIONS["preset"].items()}
    settings["hast-paper-single"] = parcella.HAST.paper(mixed_precision=False)
    for method in VERSIONS["tuned"].values():  # the imports
        parcella.find_domains(section.load()[0], 7, method=method, clusterer="mixture")
    for program, method in (settings | VERSIONS["tuned"]).items():
        adata, _, n_domains = section.load()
        start = time.perf_counter()
        parcella.find_domains(adata, n_domains, method=method, random_state=options.seeds[0])
        seconds, theirs = time.perf_counter() - start, AUTHORS_SECONDS[method.name]
        rows.append(
            {"program": program, "epochs": len(adata.uns["domain"]["training"]), "seconds": seconds}
            | {"authors' program, seconds": theirs, "times faster": theirs / seconds}
        )
    results.record("papers_speed", pd.DataFrame(rows))


if __name__ == "__main__":
    parser = trials.parser(__doc__)
    parser.add_argument("measure", choices=["accuracy", "speed"])
    parser.add_argument("--versions", nargs="+", choices=VERSIONS, default=list(VERSIONS))
    parser.add_argument("--methods", nargs="+", choices=AUTHORS_SECONDS, default=["hast", "gcast"])
    options = parser.parse_args()
    {"accuracy": accuracy, "speed": speed}[options.measure](options)
