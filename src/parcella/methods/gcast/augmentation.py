"""GCAST's two views of a piece of tissue: as it is, and with spots and edges dropped."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from parcella.graphs.operators import (
    degree_normalised,
    edge_starts,
    inverse_distances,
    undirected,
    with_self_loops,
)
from parcella.methods.pieces import Piece
from parcella.methods.propagation import Operator

if TYPE_CHECKING:
    from parcella.methods.gcast import GCAST


class Batch:
    """Features x and the operator Â of the graph A + I. What only training needs is made on use."""

    def __init__(self, settings: GCAST, device: torch.device, piece: Piece) -> None:
        self._settings, self._piece, self._edges = settings, piece, undirected(piece.neighbours)
        self._looped = with_self_loops(self._edges)
        self.x = torch.as_tensor(piece.features, device=device)
        self.power = self.x.square().mean()
        self.graph = Operator.symmetric(degree_normalised(self._looped), device)

    @cached_property
    def positives(self) -> Operator:
        """The sum of A + I and of each modality's symmetrised edge weights with a unit diagonal."""
        settings, piece = self._settings, self._piece
        total = self._looped * np.float32(settings.spatial_view)
        for values in [piece.features] * settings.gene_view + list(piece.views.values()):
            weights = inverse_distances(self._edges, values)
            total += with_self_loops((weights + weights.T) / 2)
        return Operator.symmetric(total, self.x.device)

    @cached_property
    def _entries(self) -> list[Tensor]:
        """Each entry of A + I: its weight, row and edge. Both ways share an edge; loops have 0."""
        starts = edge_starts(self._looped)
        numbers = sparse.triu(self._edges, format="csr").astype(np.int32)
        numbers.data = np.arange(1, numbers.nnz + 1, dtype=np.int32)
        edges = (numbers + numbers.T)[starts, self._looped.indices]
        arrays = self._looped.data, starts, edges
        return [torch.as_tensor(array, device=self.x.device) for array in arrays]

    def perturbed(self, masked_spots: float, dropped_edges: float) -> tuple[Tensor, Operator]:
        """(n, 1) factors that zero a share of the rows, and Â after a share of edges is removed."""
        weights, starts, edges = self._entries
        unmasked = torch.rand(len(self.x), 1).ge_(masked_spots).to(self.x)
        kept = torch.rand(self._edges.nnz // 2 + 1).ge_(dropped_edges)
        kept[0] = 1
        graph = replace(self.graph, weights=weights * kept.to(self.x).index_select(0, edges))
        factors = graph.totals.rsqrt()
        both = factors.index_select(0, starts) * factors.index_select(0, graph.columns)
        return unmasked, replace(graph, weights=graph.weights * both)
