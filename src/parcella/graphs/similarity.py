"""Nearest neighbours by the similarity of features, wherever in the tissue they lie."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Sparse

QUERY_BLOCK = 256


def most_similar(values: Floats, k: int, batches: Sequence[Ints]) -> Sparse:
    """Row i has a one for each of the k spots in its batch with the highest cosine similarity.

    With one batch the search is exact; with more it is approximate, and linear in the spots.
    A row of zeros has no direction, so it has no neighbours and is nobody's neighbour.
    """
    lengths = np.linalg.norm(values, axis=1)
    starts, ends = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    for batch in batches:
        rows = batch[lengths[batch] > 0].astype(np.int32)
        directions = values[rows] / lengths[rows, None]
        for first in range(0, len(rows), QUERY_BLOCK):
            similarity = directions[first : first + QUERY_BLOCK] @ directions.T
            queries = np.arange(len(similarity))
            best = queries + first
            # For a small k, repeated argmax is several times faster than a partition.
            for _ in range(min(k, len(rows) - 1)):
                similarity[queries, best] = -np.inf
                best = similarity.argmax(axis=1)
                starts.append(rows[queries + first])
                ends.append(rows[best])
    edges = np.concatenate(starts), np.concatenate(ends)
    return sparse.csr_array((np.ones(len(edges[0]), np.float32), edges), shape=(len(values),) * 2)
