"""Nearest neighbours in the tissue, within each section and across to another."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Sparse, blocks
from parcella.core.sparse_rows import with_values
from parcella.core.threads import thread_count
from parcella.graphs.operators import undirected

NEIGHBOURS = 6
SEARCHED = 9
QUERIED_SPOTS = 100_000
TIE, EXACT_TIE = 1.02, 0.9999
LEAST_APART = 0.9
#: In pitches: a spot that is further from all of another section's lies beyond its edge.
BEYOND = 2


def rows_by_group(groups: Ints) -> list[Ints]:
    """The rows of each group that occurs, in the order of the groups' codes."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def nearest(points: Floats, k: int, sections: Ints | None = None) -> Sparse:
    """Row i holds the distances to the k nearest other spots of its section, nearest first.

    Zero distances are stored. A section of k spots or fewer gives shorter rows.
    """
    n = len(points)
    neighbours = np.full((n, k), -1, dtype=np.int32)
    distances, counts = np.zeros((n, k), dtype=np.float32), np.zeros(n, np.int32)
    for rows in [np.arange(n)] if sections is None else rows_by_group(sections):
        counts[rows] = found = min(k, len(rows) - 1)
        if found == 0:
            continue
        tree = KDTree(points[rows], balanced_tree=False)
        for block in blocks(len(rows), QUERIED_SPOTS):
            own = tree.indices[block]  # in the tree's order, shuffled spots take a third as long
            lengths, indices = tree.query(tree.data[own], found + 1, workers=thread_count())
            neighbours[rows[own], :found] = rows[without_own(indices, own)]
            distances[rows[own], :found] = lengths[:, 1:]
    starts = np.concatenate([[0], np.cumsum(counts)])
    starts = starts.astype(sparse.get_index_dtype(maxval=starts[-1]))
    kept = slice(None) if starts[-1] == n * k else neighbours.ravel() >= 0
    return sparse.csr_array((distances.ravel()[kept], neighbours.ravel()[kept], starts), (n, n))


def without_own(found: Ints, own: Ints) -> Ints:
    """What a tree found for its own spots, less each spot itself.

    Among repeated coordinates a spot need not come first in its own list, or be in it. The one
    that does lies at the same place, and stands in for it.
    """
    return np.where(found == own[:, None], found[:, :1], found)[:, 1:]


def nearest_across(points: Floats, others: Floats, k: int, pitch: float) -> tuple[Ints, Ints]:
    """Pairs of a point and one of its k nearest others, unless it lies beyond their edge."""
    distances, found = KDTree(others, balanced_tree=False).query(
        points, range(1, k + 1), distance_upper_bound=BEYOND * pitch, workers=thread_count()
    )
    near = np.isfinite(distances)
    return np.nonzero(near)[0], found[near]


def links(graph: Sparse) -> Sparse:
    """A one for every stored entry."""
    return with_values(graph, np.ones(graph.nnz, dtype=np.float32))


def tissue_graph(points: Floats) -> Sparse:
    """Each spot linked, both ways, to its six nearest and to any others as near as the sixth.

    Taking ties keeps a square grid's graph from depending on the order or the orientation.
    """
    graph = nearest(points, SEARCHED)
    if np.count_nonzero(graph.data) < LEAST_APART * graph.nnz:
        graph = nearest(_spread(points), SEARCHED)
    found = np.diff(graph.indptr)
    last = graph.indptr[:-1] + np.minimum(found, NEIGHBOURS) - 1
    reach = np.repeat(graph.data[last[found > 0]], found[found > 0])
    # Spots as far as the last one found may have equals that were not found. Taking some would
    # make the graph depend on the orientation, so they are taken only if there are no nearer ones.
    nearest_of, farthest = (
        np.repeat(graph.data[ends[found > 0]], found[found > 0])
        for ends in (graph.indptr[:-1], graph.indptr[1:] - 1)
    )
    limit = farthest * EXACT_TIE
    sure = (graph.data < limit) | (nearest_of >= limit) | (len(points) <= SEARCHED + 1)
    graph.data = ((graph.data <= reach * TIE) & sure).astype(np.float32)
    graph.eliminate_zeros()
    return undirected(graph)


def _spread(points: Floats) -> Floats:
    """Cells that were all placed at their spot's centre, scattered over that spot."""
    moved, pitch = points.astype(np.float64), 1.0
    if len(places := np.unique(points, axis=0)) > 1:
        pitch = float(np.median(nearest(places, 1).data))
    moved[:, :2] += pitch * np.random.default_rng(0).uniform(-0.5, 0.5, (len(points), 2))
    return moved
