"""The two sides of each border: the spots of one domain that lie near spots of another."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.errors import InputError
from parcella.graphs.neighbours import NEIGHBOURS, links, nearest
from parcella.graphs.operators import edge_starts, undirected, with_self_loops

# A nearest neighbour this many times farther than is usual lies across a gap in the tissue.
GAP = 2.0
MOST_LINKS_PER_SPOT, JUDGED_SPOTS = 200, 2000


def near(points: Floats, radius: float | None) -> Sparse:
    """Ones between the spots of a section that are near each other, each spot itself included."""
    if radius is None:
        graph = nearest(points, NEIGHBOURS)
        usual = np.median(graph.data[graph.indptr[1:] - 1]) if graph.nnz else 0
        graph.data = (graph.data <= GAP * usual).astype(np.float32)
        graph.eliminate_zeros()
        return with_self_loops(undirected(graph))
    tree = KDTree(points)
    some = points[:: 1 + len(points) // JUDGED_SPOTS]
    if (
        reached := tree.query_ball_point(some, radius, return_length=True).mean()
    ) > MOST_LINKS_PER_SPOT:
        raise InputError(
            f"A radius of {radius:g} takes in {reached:,.0f} spots; "
            f"the limit is {MOST_LINKS_PER_SPOT}."
        )
    ends = tree.query_pairs(radius, output_type="ndarray").T
    graph = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), (len(points),) * 2)
    return with_self_loops(undirected(links(graph)))


@dataclass(frozen=True)
class Sides:
    """Side s holds the spots of the domain `own[s]` that are near `facing[s]`, which may be it."""

    own: Ints
    facing: Ints
    members: Sparse  # (spots, sides): ones

    @classmethod
    def of(cls, graph: Sparse, labels: Ints, n_domains: int) -> Sides:
        spots = edge_starts(graph)
        codes = labels[spots] * n_domains + labels[graph.indices]
        present = np.flatnonzero(np.bincount(codes))
        entries = np.ones(len(codes), np.float32), (spots, np.searchsorted(present, codes))
        members = links(sparse.csr_array(entries, (len(labels), len(present))))
        return cls(present // n_domains, present % n_domains, members)
