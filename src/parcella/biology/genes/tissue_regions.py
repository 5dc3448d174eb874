"""A section cut into compact regions, each of which can be read with its spots' neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Sparse, blocks
from parcella.core.sparse_rows import row_totals, with_halo
from parcella.core.threads import threaded
from parcella.graphs.operators import edge_starts, row_stochastic

# Runs of a file's rows are the cheapest to read. They serve if fewer of their edges lead out.
MOST_LEAVING = 0.1
JUDGED_SPOTS = 10_000


@dataclass(frozen=True)
class Region:
    """Its own spots are numbered first, so that a run of them is compact, and then its halo."""

    #: The section's rows to read, ascending, and each numbered spot's place among them.
    rows: Ints
    places: Ints
    #: (own, all): the weight, both ways together, of each pair of neighbours that it counts.
    pairs: Sparse
    degrees: Floats


@dataclass(frozen=True)
class OrderedGraph:
    """A section's row-normalised graph, with its spots in `order`, in which runs are compact."""

    order: Ints
    pairs: Sparse
    degrees: Floats
    region_spots: int

    @classmethod
    def of(cls, graph: Sparse, points: Floats, region_spots: int) -> OrderedGraph:
        n = len(points)
        some = np.arange(0, n, 1 + n // JUDGED_SPOTS)
        edges = graph[some].tocoo()
        leaving = np.count_nonzero(some[edges.row] // region_spots != edges.col // region_spots)
        runs = blocks(n, region_spots if leaving <= MOST_LEAVING * edges.nnz else n)
        order = np.concatenate(threaded(lambda run: run.start + _compact(points[run]), runs))
        places = np.empty(n, graph.indices.dtype)
        places[order] = np.arange(n)
        one, other = places[edge_starts(graph)], places[graph.indices]
        ends = np.minimum(one, other), np.maximum(one, other, out=other)
        pairs = sparse.csr_array((row_stochastic(graph).data, ends), (n, n))
        return cls(order, pairs, row_totals(pairs) + row_totals(pairs.T), region_spots)

    def regions(self) -> Iterator[Region]:
        for own in blocks(len(self.order), self.region_spots):
            near, pairs = with_halo(self.pairs, own)
            rows, places = np.unique(self.order[near], return_inverse=True)
            yield Region(rows, places.astype(np.int32), pairs, self.degrees[own])


def _compact(points: Floats) -> Ints:
    return KDTree(points, leafsize=64, balanced_tree=False, compact_nodes=False).indices
