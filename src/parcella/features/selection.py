"""Scores by which genes are chosen: spatial autocorrelation, or variance."""

import numpy as np
from scipy import sparse, special

from parcella.core.arrays import Floats, Sparse
from parcella.core.sparse_rows import with_values

# The chance that tissue with shuffled coordinates is taken for structured.
FALSE_ALARM_RATE = 1e-3
# How many neighbours two neighbours have in common, on hexagons.
SHARED_NEIGHBOURS = 2
N_SUMS = 5
TREND_SPAN = 0.3
TREND_KNOTS = 60


def edges_once(graph: Sparse) -> Sparse:
    """A one for each pair of neighbours."""
    edges = sparse.triu(graph, k=1, format="csr")
    return with_values(edges, np.ones(edges.nnz, np.float32))


def autocorrelation(values: Floats, edges: Sparse) -> Floats:
    """The `pattern_scores` of each column."""
    sums = pattern_sums(values - values.mean(axis=0), edges)
    return pattern_scores(sums.astype(np.float64), len(values), edges.nnz)


def pattern_sums(values: Floats, edges: Sparse) -> Floats:
    """Of the spots that `edges` has rows for, which come first. Those of different spots add up.

    The rows are: the products along the edges, the values at their ends, and three powers.
    """
    own, sums = values[: edges.shape[0]], np.empty((N_SUMS, values.shape[1]), values.dtype)
    ends_and_own = np.zeros((2, len(values)), values.dtype)
    ends_and_own[0] = np.bincount(edges.indices, minlength=len(values))
    ends_and_own[0, : len(own)] += np.diff(edges.indptr)
    ends_and_own[1, : len(own)] = 1
    scratch = edges @ values
    sums[0], sums[1:3] = np.einsum("ij,ij->j", own, scratch), ends_and_own @ values
    squares = np.square(own, out=scratch)
    sums[3:] = ends_and_own[1, : len(own)] @ squares, np.einsum("ij,ij->j", squares, own)
    return sums


def pattern_scores(sums: Floats, n_spots: int, n_edges: int) -> Floats:
    """Moran's I as a normal score, from the `pattern_sums` of values that are roughly centred.

    Under shuffling the sum over edges is skewed for a rare gene, where one chance pair of
    neighbours would look decisive, and for any gene in a small section, since edges form
    triangles. The Wilson–Hilferty cube root takes that skew out.
    """
    mean, square, cube = sums[2:] / n_spots
    products, n_edges = sums[0] - mean * sums[1] + mean**2 * n_edges, max(n_edges, 1)
    varies = (variance := square - mean**2) > 1e-4 * square
    variance[~varies] = 1
    plain = products / variance / np.sqrt(n_edges)
    own_skew = (cube - 3 * mean * square + 2 * mean**3) / variance**1.5
    skew = (own_skew**2 + 2 * SHARED_NEIGHBOURS) / np.sqrt(n_edges)
    return varies * (6 / skew * (np.cbrt(1 + skew * plain / 2) - 1) + skew / 6)


def beyond_chance(scores: Floats) -> bool:
    """Whether any autocorrelation score is too high for shuffled tissue (Bonferroni)."""
    return bool(scores.max() > -special.ndtri(FALSE_ALARM_RATE / len(scores)))


def discoveries(scores: Floats, rate: float) -> int:
    """How many normal scores pass Benjamini–Hochberg; scipy.stats is too slow to import here."""
    pvalues = np.sort(special.ndtr(-scores.astype(np.float64)))
    passed = np.flatnonzero(pvalues < rate * np.arange(1, len(scores) + 1) / len(scores))
    return int(passed.max(initial=-1)) + 1


def standardised_variance(counts: Sparse) -> Floats:
    """Seurat v3's score: each gene's variance over that expected at its mean, outliers capped."""
    n, n_genes = counts.shape

    def sums(values: Floats) -> Floats:
        return np.bincount(counts.indices, values, n_genes).astype(np.float64, copy=False)

    values = counts.data.astype(np.float64)
    mean = sums(values) / n
    variance = (sums(values**2) - n * mean**2) / max(n - 1, 1)
    varies = variance > 1e-12 * mean**2
    expected = np.full(n_genes, np.inf)
    if varies.any():
        expected[varies] = np.exp(_trend(np.log(mean[varies]), np.log(variance[varies])))
    capped = np.minimum(values, (mean + np.sqrt(n * expected))[counts.indices])
    return (sums(capped**2) - 2 * mean * sums(capped) + n * mean**2) / (max(n - 1, 1) * expected)


def _trend(x: Floats, y: Floats) -> Floats:
    """Local quadratic regression (loess), evaluated at knots and interpolated."""
    knots = np.unique(
        [np.linspace(x.min(), x.max(), TREND_KNOTS), np.quantile(x, np.linspace(0, 1, TREND_KNOTS))]
    )
    fitted = []
    for knot in knots:
        gaps = x - knot
        reach = np.quantile(np.abs(gaps), max(TREND_SPAN, min(1, 10 / len(x)))) + 1e-6
        weights = np.clip(1 - np.abs(gaps / reach) ** 3, 0, 1) ** 1.5
        design = np.vander(gaps, 3, increasing=True) * weights[:, None]
        fitted.append(np.linalg.lstsq(design, y * weights)[0][0])
    return np.interp(x, knots, fitted)
