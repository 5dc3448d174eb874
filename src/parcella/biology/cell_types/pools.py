"""Sum genes that the types express in the same proportions, which loses next to nothing."""

import numpy as np
from scipy import sparse

from parcella.biology.groups import row_shares
from parcella.core.arrays import Floats, Sparse
from parcella.core.kmeans import closeness, label_sums

# Between these bounds there are as many pools as a spot has counts: it could not fill more.
FEWEST_POOLS, MOST_POOLS = 160, 640
ROUNDS = 8


def gene_pools(means: Floats, weights: Floats, depth: float, rng: np.random.Generator) -> Sparse:
    """(genes, pools): each gene's weight, in the column of its pool.

    The pools are k-means clusters in which each gene counts by its expression.
    """
    n_genes, k = len(weights), int(np.clip(depth, FEWEST_POOLS, MOST_POOLS))
    pools = np.arange(n_genes)
    if n_genes > k:
        rates = row_shares(means * weights)
        points, masses = np.sqrt(row_shares(rates.T)), rates.sum(axis=0)
        centres, gaps = np.empty((k, len(means))), np.ones(n_genes)
        for index in range(k):
            odds = masses * gaps + 1e-30
            centres[index] = points[rng.choice(n_genes, p=odds / odds.sum())]
            gaps = np.minimum(gaps, np.square(points - centres[index]).sum(axis=1))
        for _ in range(ROUNDS):
            nearest = closeness(centres, points).argmax(axis=0)
            pools = np.unique(nearest, return_inverse=True)[1]
            sums = label_sums(points * masses[:, None], pools, int(pools.max()) + 1)
            centres = sums / np.bincount(pools, masses)[:, None]
    return sparse.csr_array(
        (weights, pools.astype(np.int32), np.arange(n_genes + 1, dtype=np.int32))
    )
