"""Sums, scalings and runs of the rows of a sparse matrix."""

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Sparse


def row_totals(matrix: Sparse) -> Floats:
    """The sum of each row."""
    return matrix @ np.ones(matrix.shape[1], dtype=matrix.dtype)


def with_values(matrix: Sparse, values: Floats) -> Sparse:
    """A matrix with the same stored positions and other values.

    The indices are shared, so if they are unsorted, sorting one in place spoils the other.
    """
    return sparse.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def scale_rows(matrix: Sparse, factors: Floats) -> Sparse:
    """Each row times its factor."""
    values = np.repeat(factors.astype(matrix.dtype), np.diff(matrix.indptr))
    values *= matrix.data
    return with_values(matrix, values)


def with_halo(pairs: Sparse, own: slice) -> tuple[Ints, Sparse]:
    """A run of spots, then the later ones that they are paired with; and the pairs among those.

    `pairs` is upper triangular.
    """
    edges, size = pairs[own], own.stop - own.start
    columns, outside = edges.indices - own.start, edges.indices >= own.stop
    halo, places = np.unique(edges.indices[outside], return_inverse=True)
    columns[outside] = size + places
    near = np.concatenate([np.arange(own.start, own.stop), halo])
    return near, sparse.csr_array((edges.data, columns, edges.indptr), (size, len(near)))
