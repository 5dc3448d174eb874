"""Scores that need no annotation: separation in the embedding, order in space, mixing."""

import numpy as np
from numpy.random import Generator
from scipy import sparse, special

from parcella.core.arrays import Floats, Ints, Sparse, sample_rows

SILHOUETTE_SPOTS = 5_000
LISI_SPOTS = 15_000
PERPLEXITY = 30


def separation(embedding: Floats, labels: Ints, rng: Generator) -> dict[str, float]:
    """The silhouette, on a sample, and the Davies–Bouldin index. One domain has neither."""
    from sklearn.metrics import davies_bouldin_score, silhouette_score

    rows = sample_rows(len(labels), SILHOUETTE_SPOTS, rng)
    if not 1 < len(np.unique(labels[rows])) < len(rows):
        return {"silhouette": np.nan, "davies_bouldin": np.nan}
    return {
        "silhouette": float(silhouette_score(embedding[rows], labels[rows])),
        "davies_bouldin": float(davies_bouldin_score(embedding, labels)),
    }


def neighbour_entropy(graph: Sparse, labels: Ints) -> Floats:
    """The Shannon entropy, in nats, of the labels among each spot's neighbours."""
    degrees = np.diff(graph.indptr)
    weights = np.repeat(1 / np.maximum(degrees, 1), degrees)
    shares = sparse.csr_array((weights, labels[graph.indices], graph.indptr.copy()))
    shares.sum_duplicates()
    shares.data = special.entr(shares.data.round(12))
    return shares.sum(axis=1)


def lisi(embedding: Floats, groups: Ints, rng: Generator) -> float:
    """The median effective number of groups around a spot (Korsunsky et al. 2019), on a sample."""
    from sklearn.neighbors import NearestNeighbors

    rows = sample_rows(len(groups), LISI_SPOTS, rng)
    k = min(3 * PERPLEXITY, len(rows) - 1)
    if k < 3:
        return np.nan
    distances, near = NearestNeighbors(n_neighbors=k).fit(embedding[rows]).kneighbors()
    weights = _at_perplexity(distances, k / 3)
    shares = np.zeros((len(rows), groups.max() + 1))
    np.add.at(shares, (np.arange(len(rows))[:, None], groups[rows][near]), weights)
    return float(np.median(1 / np.square(shares).sum(axis=1)))


def _at_perplexity(distances: Floats, perplexity: float) -> Floats:
    """Weights exp(−β × distance), with each row's β found by bisection of its logarithm."""
    gaps = (distances - distances[:, :1]).astype(np.float32)
    gaps /= gaps[:, -1:] + 1e-30
    log_beta = np.full((len(gaps), 1), 2, dtype=np.float32)
    for step in 4 * 0.5 ** np.arange(14, dtype=np.float32):
        energies = np.minimum(np.exp(log_beta) * gaps, 60)
        weights = np.exp(-energies)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * energies).sum(axis=1, keepdims=True) / total
        log_beta += np.where(entropy > np.log(perplexity), step, -step)
    return weights / total
