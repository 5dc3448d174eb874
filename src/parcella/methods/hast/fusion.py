"""The hypergraph of each of HAST's views on a piece of tissue, and their fusion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.graphs.hypergraphs import convolution, fuse, fusion_weights, incidence, without_loops
from parcella.graphs.operators import degree_normalised, row_stochastic, undirected
from parcella.graphs.similarity import most_similar
from parcella.graphs.tiles import batches
from parcella.methods.pieces import Piece
from parcella.methods.propagation import Operator

if TYPE_CHECKING:
    from parcella.methods.hast import HAST

Convolution = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Hypergraphs:
    """The features, each view's convolution and weight, and the fusion's convolution and matrix."""

    x: Tensor
    views: Sequence[Convolution]
    weights: dict[str, float]
    fused: Convolution
    incidence: Sparse

    @cached_property
    def propagated(self) -> list[Tensor]:
        return [view(self.x) for view in self.views]

    @cached_property
    def context(self) -> Operator:
        """The mean over each spot's neighbours in the fusion."""
        neighbours = without_loops(self.incidence.T.tocsr())
        return Operator.general(row_stochastic(neighbours), self.x.device)


class Fusion:
    """Builds each piece's hypergraphs. The views keep the weights of the first piece."""

    def __init__(self, settings: HAST, device: torch.device) -> None:
        self._settings, self._device = settings, device
        self._weights: dict[str, float] = {}

    def __call__(self, piece: Piece) -> Hypergraphs:
        views = self._incidences(piece)
        self._weights = self._weights or _weighed(views)
        fused = fuse(list(views.values()), list(self._weights.values()))
        *own, joint = map(self._convolution, (*views.values(), fused))
        x = torch.as_tensor(piece.features, device=self._device)
        return Hypergraphs(x, own, self._weights, joint, fused)

    def _incidences(self, piece: Piece) -> dict[str, Sparse]:
        settings = self._settings
        parts = batches(piece.points, piece.frames, settings.batch_spots)
        views = {
            name: most_similar(view, settings.similar, parts) for name, view in piece.views.items()
        }
        if settings.spatial_view:
            views["space"] = piece.neighbours
        if not views:
            raise InputError(
                "HAST needs a view: switch on the gene, the spatial or the image view."
            )
        return {name: incidence(neighbours) for name, neighbours in views.items()}

    def _convolution(self, hypergraph: Sparse) -> Convolution:
        if not self._settings.hypergraph:
            return Operator.symmetric(degree_normalised(undirected(hypergraph)), self._device)
        half = Operator.general(convolution(hypergraph), self._device)
        return lambda values: half(half.transposed(values))


def _weighed(views: dict[str, Sparse]) -> dict[str, float]:
    """Every mixture of two views is a fixed point of eq. 6 and 7, so space is taken there."""
    if len(views) == 2 and "space" in views:
        return {name: float(name == "space") for name in views}
    return dict(zip(views, fusion_weights(list(views.values())).tolist(), strict=True))
