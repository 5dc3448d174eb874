"""Studies of several sections, made of annotated ones: whole, cut up, thinned, or with a lesion."""

from collections.abc import Callable
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import parcella

DONOR = [f"dlpfc/15167{i}" for i in (3, 4, 5, 6)]
MERFISH = [f"merfish_hypothalamus/bregma_-0.{i}" for i in ("04", "09", "14")]
PATIENTS = [f"her2st/{letter}1" for letter in "ABEH"]
UPPER, LOWER = "Layer[1-4]", "Layer[4-6]|WM"
LESION_GENES, COMMON_GENES = 60, 500


def section(data: Path, name: str, keep: str | None = None) -> AnnData:
    """A section, or those of its spots whose annotation matches `keep`."""
    whole = anndata.read_h5ad(data / f"{name}.h5ad")
    adata = AnnData(sparse.csr_matrix(whole.X), whole.obs[["annotation"]], whole.var[[]])
    adata.obsm["spatial"] = np.asarray(whole.obsm["spatial"], float)
    return adata[adata.obs["annotation"].str.contains(keep, na=False)].copy() if keep else adata


def joined(*parts: AnnData) -> AnnData:
    return anndata.concat(parts, label="section", index_unique="-")


def whole(data: Path, names: list[str]) -> AnnData:
    return joined(*(section(data, name) for name in names))


def thinned(adata: AnnData, spread: float, seed: int = 0) -> AnnData:
    """Each gene is captured at a rate of its own, whose logarithm has this spread."""
    adata, rng = adata.copy(), np.random.default_rng(seed)
    rates = np.minimum(rng.lognormal(-spread, spread, adata.n_vars), 1)
    counts = adata.X
    counts.data[:] = rng.binomial(np.rint(counts.data).astype(int), rates[counts.indices])
    counts.eliminate_zeros()
    return adata


def fields(adata: AnnData, across: int = 5) -> list[AnnData]:
    """The squares of a grid, each with its own origin."""
    points = adata.obsm["spatial"] - adata.obsm["spatial"].min(axis=0)
    squares = np.minimum(points / points.max(axis=0) * across, across - 1).astype(int)
    groups = pd.DataFrame(squares).groupby([0, 1]).indices.values()
    parts = [adata[rows].copy() for rows in groups if len(rows) >= 3]
    for part in parts:
        part.obsm["spatial"] = part.obsm["spatial"] - part.obsm["spatial"].min(axis=0)
    return parts


def with_lesion(data: Path, share: float) -> AnnData:
    """In two of four sections, some common genes are doubled in a disc of this share of spots."""
    study, rng = whole(data, DONOR), np.random.default_rng(0)
    counts, truth = study.X.toarray(), study.obs["annotation"].to_numpy(object)
    genes = rng.choice(np.argsort(-counts.sum(axis=0))[:COMMON_GENES], LESION_GENES, replace=False)
    rates = counts[:, genes].sum(axis=0) / counts.sum()
    for rows in list(study.obs.groupby("section", observed=True).indices.values())[2:]:
        points = study.obsm["spatial"][rows]
        away = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        disc = rows[away <= np.quantile(away, share)]
        counts[np.ix_(disc, genes)] += rng.poisson(np.outer(counts[disc].sum(axis=1), rates))
        truth[disc] = "lesion"
    study.X, study.obs["annotation"] = sparse.csr_matrix(counts), pd.Categorical(truth)
    return study


def cores(count: int, size: int = 200) -> AnnData:
    """One simulated tumour of single cells, cut into so many small sections."""
    study = parcella.datasets.simulate(
        "tumour", n_spots=count * size, n_genes=200, platform="cells"
    )
    across = int(np.sqrt(count))
    x, y = study.obsm["spatial"].T
    strips = pd.qcut(x, across, labels=False)
    codes = np.empty(study.n_obs, int)
    codes[np.lexsort((y, strips))] = np.arange(study.n_obs) * count // study.n_obs
    study.obs["section"] = pd.Categorical(codes.astype(str))
    return study


def _pair(first: str | None, second: str | None, spread: float = 0) -> Callable[[Path], AnnData]:
    return lambda data: joined(
        section(data, DONOR[0], first), thinned(section(data, DONOR[1], second), spread)
    )


STUDIES: dict[str, Callable[[Path], AnnData]] = {
    "Cortex: four sections of one donor": lambda data: whole(data, DONOR),
    "Cortex: two donors": lambda data: whole(data, [DONOR[0], "dlpfc/151510"]),
    "Hypothalamus: three sections": lambda data: whole(data, MERFISH),
    "A cortex section, and the white matter of the next": _pair(None, "WM"),
    "Layers 1–4 of one section, and layer 4 to white matter of the next": _pair(UPPER, LOWER),
    "A tumour's cancer, and its normal tissue": lambda data: joined(
        section(data, "her2st/H1", "cancer"),
        section(data, "her2st/H1", "glands|adipose|connective"),
    ),
    "A cortex section cut into 25 fields": lambda data: joined(*fields(section(data, DONOR[0]))),
    "The same, each field with a batch effect": lambda data: joined(
        *(thinned(part, 0.2, i) for i, part in enumerate(fields(section(data, DONOR[0]))))
    ),
    "Two cortex sections, one with a strong batch effect": _pair(None, None, 0.4),
    "The same, with only its layer 4 to white matter": _pair(None, LOWER, 0.4),
}
