"""Hypergraphs as sparse incidence matrices H: rows are spots, columns are hyperedges."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Sparse
from parcella.graphs.operators import scale_both, with_self_loops

FUSION_ROUNDS = 1000
FUSION_TOLERANCE = 1e-9


def incidence(neighbours: Sparse) -> Sparse:
    """Hyperedge i holds spot i and its neighbours."""
    return with_self_loops(neighbours).T.tocsr()


def fuse(views: Sequence[Sparse], weights: Sequence[float]) -> Sparse:
    """Hf = Σ wv Hv, for weights that sum to one."""
    first, *others = (view * weight for view, weight in zip(views, weights, strict=True) if weight)
    return sum(others, first)


def fusion_weights(views: Sequence[Sparse]) -> Floats:
    """The fixed point of wv ∝ 1 / ‖Hf − Hv‖, from equal weights.

    Hf stays in the span of the views, so the iteration needs only their inner products.
    """
    inner = np.array([[a.multiply(b).sum(dtype=np.float64) for a in views] for b in views])
    weights = np.full(len(views), 1 / len(views))
    for _ in range(FUSION_ROUNDS):
        squares = weights @ inner @ weights - 2 * inner @ weights + np.diag(inner)
        reached = squares <= FUSION_TOLERANCE * inner.max()
        if reached.any():
            weights = reached / reached.sum()
            break
        previous, weights = weights, squares**-0.5 / (squares**-0.5).sum()
        if np.abs(weights - previous).max() < FUSION_TOLERANCE:
            break
    return weights


def convolution(hypergraph: Sparse) -> Sparse:
    """B such that B Bᵀ = Dv^-½ H W De^-1 Hᵀ Dv^-½, with every hyperedge of weight one.

    The product has about four times the entries of B, so it is applied one factor at a time.
    """
    return scale_both(hypergraph, hypergraph.sum(axis=1) ** -0.5, hypergraph.sum(axis=0) ** -0.5)


def without_loops(graph: Sparse) -> Sparse:
    return graph - sparse.diags_array(graph.diagonal(), format="csr")
