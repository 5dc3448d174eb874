"""GCAST's two views of a piece of tissue: as it is, and with spots and edges dropped."""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from parcella.core.arrays import Floats, Sparse
from parcella.graphs.operators import degree_normalised, edge_starts
from parcella.methods.propagation import Operator


class Batch:
    """Features x, the operator Â of the graph A + I, and the summed positives of the contrast."""

    def __init__(self, x: Floats, graph: Sparse, positives: Sparse, device: torch.device) -> None:
        self.x = torch.as_tensor(x, device=device)
        self.graph = Operator.symmetric(degree_normalised(graph), device)
        self.positives = Operator.symmetric(positives, device)
        self._starts = torch.as_tensor(edge_starts(graph), device=device)
        # Both directions of an edge share a number, so that they are dropped together.
        numbers = sparse.triu(graph, k=1, format="csr").astype(np.int32)
        numbers.data = np.arange(1, numbers.nnz + 1, dtype=np.int32)
        self._n_edges = numbers.nnz
        numbers = numbers + numbers.T
        self._edge = torch.as_tensor(numbers[edge_starts(graph), graph.indices], device=device)

    def perturbed(self, masked_spots: float, dropped_edges: float) -> tuple[Tensor, Operator]:
        """The features with a share of rows zeroed, and Â after a share of edges is removed."""
        device = self.x.device
        x = self.x * (torch.rand(len(self.x), 1, device=device) >= masked_spots)
        kept = (torch.rand(self._n_edges + 1, device=device) >= dropped_edges).float()
        kept[0] = 1  # self loops
        graph = replace(self.graph, weights=kept.index_select(0, self._edge))
        factors = graph(x.new_ones(len(x), 1))[:, 0].rsqrt()
        both = factors.index_select(0, self._starts) * factors.index_select(0, graph.columns)
        return x, replace(graph, weights=graph.weights * both)
