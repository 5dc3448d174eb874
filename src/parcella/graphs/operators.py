"""The fixed linear operators that are built from a graph."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.sparse_rows import row_totals, scale_rows, with_values

EDGE_BLOCK = 1 << 16


def with_self_loops(graph: Sparse) -> Sparse:
    return graph + sparse.eye_array(graph.shape[0], dtype=graph.dtype, format="csr")


def subgraph(graph: Sparse, rows: Ints) -> Sparse:
    """The edges among the given spots, which are in order."""
    return graph if len(rows) == graph.shape[0] else graph[rows][:, rows]


def side_by_side(graphs: Sequence[Sparse]) -> Sparse:
    """The graphs of several frames as one."""
    return graphs[0] if len(graphs) == 1 else sparse.block_diag(graphs, format="csr")


def undirected(graph: Sparse) -> Sparse:
    """Each edge in both directions, with the greater of its two weights."""
    return sparse.csr_array(graph.maximum(graph.T))


def row_stochastic(graph: Sparse) -> Sparse:
    """Rows that sum to one: applied to values, the weighted mean over each spot's neighbours."""
    totals = row_totals(graph)
    return scale_rows(graph, 1 / np.where(totals > 0, totals, 1))


def degree_normalised(graph: Sparse) -> Sparse:
    """D^-½ A D^-½."""
    factors = row_totals(graph) ** -0.5
    return scale_both(graph, factors, factors)


def scale_both(graph: Sparse, by_row: Floats, by_column: Floats) -> Sparse:
    scaled = scale_rows(graph, by_row)
    scaled.data *= by_column[graph.indices]
    return scaled


def edge_starts(graph: Sparse) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(graph.shape[0], dtype=graph.indices.dtype), np.diff(graph.indptr))


def inverse_distances(graph: Sparse, values: Floats) -> Sparse:
    """Weights ∝ 1 / (‖xi − xj‖ + 10⁻⁶) on the graph's edges, each row summing to one."""
    starts = edge_starts(graph)
    lengths = np.empty(graph.nnz, dtype=np.float32)
    for first in range(0, graph.nnz, EDGE_BLOCK):
        block = slice(first, first + EDGE_BLOCK)
        gaps = values[starts[block]] - values[graph.indices[block]]
        lengths[block] = np.sqrt(np.einsum("ij,ij->i", gaps, gaps))
    return row_stochastic(with_values(graph, 1 / (lengths + np.float32(1e-6))))
