"""Sums and counts by group of spots."""

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.matrix import Matrix


def group_sums(values: Matrix, groups: Ints, n_groups: int) -> Floats:
    """Column sums within each group: (groups, genes), in float64 so that counts stay exact."""

    def of_block(block: Sparse, own: Ints) -> tuple[Ints, np.ndarray]:
        present, codes = np.unique(own, return_inverse=True)
        places = np.repeat(codes * block.shape[1], np.diff(block.indptr))
        places += block.indices
        flat = np.bincount(places, block.data, len(present) * block.shape[1])
        return present, flat.reshape(len(present), -1)

    sums = np.zeros((n_groups, values.n_genes))
    for present, part in values.map(of_block, groups):
        sums[present] += part
    return sums


def cross_table(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Floats:
    """How often each pair of codes occurs."""
    return sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape=shape).toarray()


def means(sums: Floats, sizes: Floats) -> Floats:
    """NaN where there is no spot."""
    return sums / np.where(sizes > 0, sizes, np.nan)


def row_shares(table: Floats) -> Floats:
    """Each row divided by its sum; a row of zeros stays."""
    totals = table.sum(axis=1, keepdims=True)
    return table / np.where(totals > 0, totals, 1)
