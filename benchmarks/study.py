"""The study's steps: error rates on simulated cohorts, cortical depth, and quality flags.

python benchmarks/study.py [errors] [designs] [depth] [flags]
"""

import argparse
from itertools import product
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import results
from sections import DATA, annotated

import parcella
from parcella import biology
from parcella.datasets import Section, simulate_cohort

DESIGN = {"condition": "condition", "replicate": "donor"}
CHANGED = "Layer 2"
LAYERS = ["WM", *(f"Layer{i}" for i in range(6, 0, -1))]


def errors(options: argparse.Namespace) -> None:
    """Four donors a side. A cohort's false discovery proportion is 0 when it finds nothing."""
    rows = []
    sections = [Section(400, treated=i >= 4) for i in range(8)]
    for seed, spread, changed in product(range(options.cohorts), options.spreads, [None, CHANGED]):
        cohort = _cohort(sections, spread, changed, seed)
        table = parcella.compare(cohort, key="annotation", **DESIGN)
        for column in "padj", "padj_in_domain":
            rates = _rates(cohort, table, column)
            rows.append((spread, "two-fold" if changed else "none", column, *rates))
    _record("study_errors", rows, ["Donors' spread", "Effect", "Column"])


def designs(options: argparse.Namespace) -> None:
    """Pairs beside single donors, and a balanced batch, each with and without its allowance."""
    pairs = [Section(400, donor=f"P{i // 2}", treated=i % 2 == 1) for i in range(8)]
    singles = [Section(400, donor=f"S{i}", treated=i % 2 == 1) for i in range(8)]
    cases = {
        "4 pairs": (pairs, {}),
        "4 pairs and 4 singles": (pairs + singles[:4], {}),
        "2 pairs and 8 singles": (pairs[:4] + singles, {}),
        "8 singles in two batches": (singles, {"covariates": []}),
        "8 singles, allowing for batch": (singles, {"covariates": "batch"}),
    }
    rows = []
    for seed, name, changed in product(range(options.cohorts), cases, [None, CHANGED]):
        sections, settings = cases[name]
        cohort = _cohort(sections, 0.25 if "pairs" in name else 0.15, changed, seed)
        if "batch" in name:
            cohort.obs["batch"] = batch = cohort.obs["section"].cat.codes.to_numpy() // 4
            factors = np.random.default_rng(seed).lognormal(0, 0.5, (2, cohort.n_vars))
            cohort.X = np.rint(cohort.X.toarray() * factors[batch])
        table = parcella.compare(cohort, key="annotation", **DESIGN, **settings)
        rows.append((name, "two-fold" if changed else "none", *_rates(cohort, table, "padj")))
    _record("study_designs", rows, ["Design", "Effect"])


def _record(name: str, rows: list[tuple], cases: list[str]) -> None:
    table = pd.DataFrame(rows, columns=[*cases, "False discoveries", "Power"])
    groups = table.groupby(cases, sort=False)
    means = groups.mean()
    means.insert(1, "Standard error", groups["False discoveries"].sem())
    results.record(name, means)


def _cohort(
    sections: list[Section], spread: float, changed: str | None, seed: int
) -> anndata.AnnData:
    return simulate_cohort(
        sections,
        n_genes=300,
        n_domains=4,
        batch_effect=0,
        donor_effect=spread,
        changed_domain=changed,
        random_state=1000 + seed,
    )


def _rates(cohort: anndata.AnnData, table: pd.DataFrame, column: str) -> tuple[float, float]:
    """The share of findings that are false, and the power for genes with 100 counts or more."""
    planted = cohort.var["log2_fold_change"][table["gene"]].to_numpy() != 0
    true, found = planted & (table["domain"] == CHANGED), table[column] < 0.05
    false_share = (found & ~true).sum() / max(found.sum(), 1)
    return false_share, found[true & (table["base_mean"] >= 100)].mean()


def depth(options: argparse.Namespace) -> None:
    """Spearman's correlation of the annotated layer with the distance from white matter."""
    rows = []
    for path in sorted((options.data / "dlpfc").glob("*.h5ad")):
        adata = anndata.read_h5ad(path)
        truth = adata.obs.pop("annotation")
        parcella.find_domains(adata, 7)
        adata.obs["annotation"] = truth
        myelin = adata[:, "MBP"].to_df()["MBP"].groupby(adata.obs["domain"], observed=True).mean()
        layer = truth.astype(object).map({name: i for i, name in enumerate(LAYERS)})
        found = biology.boundary_distance(adata, myelin.idxmax())
        given = biology.boundary_distance(adata, "WM", key="annotation")
        scores = [distance.corr(layer, "spearman") for distance in (given, found)]
        rows.append((path.stem, *scores))
    columns = ["Section", "From the annotated white matter", "From the domain found"]
    results.record("study_depth", pd.DataFrame(rows, columns=columns))


def flags(options: argparse.Namespace) -> None:
    """Annotated domains are real, so none should be flagged; a thinned patch should be."""
    rng, rows = np.random.default_rng(0), []
    for section in annotated(options.data):
        if section.use_rep or section.tissue == "spleen_cell_types":  # these hold no counts
            continue
        adata, truth, n_domains = section.load()
        adata.obs["domain"] = truth
        wrongly = biology.domain_quality(adata).query("low_quality")["domain"].tolist()
        points = adata.obsm["spatial"]
        away = np.linalg.norm(points - points.mean(axis=0), axis=1)
        patch = away < np.quantile(away, 0.08)
        counts = adata.to_df().to_numpy().round().astype(int)
        counts[patch] = rng.binomial(counts[patch], 0.2)
        adata.X, adata.obs["domain"] = counts, truth.astype(object).mask(patch, "patch")
        caught = biology.domain_quality(adata).set_index("domain")["low_quality"]["patch"]
        rows.append((section.tissue, n_domains, len(wrongly), 1, int(caught)))
    columns = ["tissue", "Annotated domains", "Flagged", "Thinned patches", "Patches flagged"]
    table = pd.DataFrame(rows, columns=columns)
    results.record("study_flags", table.groupby("tissue", sort=False).sum())


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, designs, depth, flags)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--cohorts", type=int, default=50)
    parser.add_argument("--spreads", type=float, nargs="+", default=[0.15, 0.25])
    arguments = parser.parse_args()
    for chosen in arguments.parts:
        parts[chosen](arguments)
