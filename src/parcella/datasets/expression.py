"""Gene programs of simulated cell types and domains, and the counts drawn from them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Sparse

N_CELL_TYPES = 8
MARKER_SHARE = 0.04
DEPTH_SPREAD = 0.35
SIZE = 4  # of the negative binomial: variance = mean + mean² / SIZE
VALUES_PER_CHUNK = 2**19


@dataclass(frozen=True)
class Programs:
    """What all sections of a cohort share."""

    cell_types: Floats  # (cell types, genes), each row summing to 1
    mixtures: Floats  # (domains, cell types), each row summing to 1
    domains: Floats  # (domains, genes) fold changes
    marker_of: Ints  # (genes,) a domain, or -1


def draw_programs(n_genes: int, n_domains: int, effect: float, rng: Generator) -> Programs:
    """Domains differ in their mixture of cell types and in markers of their own."""
    means = rng.lognormal(0, 1.1, n_genes)
    raised = rng.random((N_CELL_TYPES, n_genes)) < 0.08
    cell_types = means * 2 ** (raised * rng.uniform(1, 3, raised.shape))
    favoured = np.arange(n_domains)[:, None] % N_CELL_TYPES == np.arange(N_CELL_TYPES)
    mixtures = np.exp(effect * (1.5 * favoured + rng.normal(0, 0.5, favoured.shape)))
    marker_of = np.full(n_genes, -1)
    n_markers = min(n_genes, n_domains * max(3, int(MARKER_SHARE * n_genes)))
    marker_of[rng.permutation(n_genes)[:n_markers]] = np.arange(n_markers) % n_domains
    is_marker = marker_of == np.arange(n_domains)[:, None]
    domains = 2 ** (effect * is_marker * rng.uniform(0.5, 2, n_genes))
    return Programs(_shares(cell_types), _shares(mixtures), domains, marker_of)


def draw_counts(
    proportions: Floats,
    cell_types: Floats,
    folds: Floats,
    labels: Ints,
    depth: float,
    rng: Generator,
) -> Sparse:
    """Counts around depth × (proportions @ cell_types) × folds[labels], a chunk at a time."""
    depths = depth * rng.lognormal(0, DEPTH_SPREAD, (len(labels), 1))
    weights = (proportions * depths).astype(np.float32)
    cell_types, folds = cell_types.astype(np.float32), folds.astype(np.float32)
    step = max(1, VALUES_PER_CHUNK // cell_types.shape[1])
    chunks = []
    for start in range(0, len(labels), step):
        means = weights[start : start + step] @ cell_types * folds[labels[start : start + step]]
        quantiles = rng.random((len(means), cell_types.shape[1]), dtype=np.float32)
        chunks.append(negative_binomial(means, quantiles))
    return sparse.vstack(chunks, format="csr")


def negative_binomial(means: Floats, quantiles: Floats) -> Sparse:
    """The counts at the given quantiles.

    Most counts are zero, so walking up the distribution function from there is several times
    faster than numpy's sampler.
    """
    filled = np.flatnonzero(quantiles > np.square(np.square(SIZE / (SIZE + means))))
    odds = means.ravel()[filled].astype(np.float64) / SIZE
    ratio, mass = odds / (1 + odds), np.square(np.square(1 / (1 + odds)))
    left = quantiles.ravel()[filled] - mass
    counts = np.empty(len(filled), dtype=np.float32)
    rising, count = np.arange(len(filled)), 0
    while len(rising):
        count += 1
        counts[rising] = count
        mass *= ratio * ((count + SIZE - 1) / count)
        left -= mass
        more = np.flatnonzero(left > 0)
        rising, ratio, mass, left = rising[more], ratio[more], mass[more], left[more]
    starts = np.searchsorted(filled, np.arange(len(means) + 1) * means.shape[1])
    columns = (filled % means.shape[1]).astype(np.int32)
    return sparse.csr_array((counts, columns, starts.astype(np.int32)), shape=means.shape)


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum(axis=1, keepdims=True)
