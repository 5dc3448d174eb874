"""What a network reads of a tissue: batches to train on, then tiles that cover every spot.

Graphs are built for one piece at a time, so none is ever as large as the tissue.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.threads import threaded
from parcella.core.tissue import Tissue
from parcella.graphs.neighbours import links, nearest, rows_by_group
from parcella.graphs.operators import side_by_side
from parcella.graphs.tiles import Tiling, batches
from parcella.methods.neural import Neural

#: A trained network keeps no gradients, so it reads this many times the spots of a batch at once.
BATCHES_PER_TILE = 8
#: Further batches are built anew at each visit, lest a long training hold the whole tissue.
KEPT_BATCHES = 24


@dataclass(frozen=True)
class Piece:
    """Some spots, and the weighted links from each to its nearest among them."""

    features: Floats
    views: Mapping[str, Floats]
    points: Floats
    frames: Ints
    neighbours: Sparse


class Pieces[Prepared]:
    """`prepare` turns a piece, with its rows of the `views`, into a network's tensors.

    Balanced features have lost the genes' scale, and get a mean square of one.
    """

    def __init__(
        self,
        settings: Neural,
        tissue: Tissue,
        views: Mapping[str, Floats],
        prepare: Callable[[Piece], Prepared],
    ) -> None:
        self._tissue, self._views, self._prepare = tissue, views, prepare
        self._frames, self._size = tissue.frames.codes, settings.batch_spots
        scales = tissue.frames.map(lambda frame: frame.diffusion.steps).gather()
        self._neighbours, self._weights = zip(*map(settings.neighbourhood, scales), strict=True)
        self._batches = batches(tissue.points, self._frames, self._size)
        self._prepared: dict[int, Prepared] = {}
        first = tissue.features[self._batches[0]]
        self._unit = np.sqrt(np.square(first).mean()) if settings.features.balanced else 1

    def __len__(self) -> int:
        return len(self._batches)

    def batch(self, step: int) -> Prepared:
        if (index := step % len(self)) in self._prepared:
            return self._prepared[index]
        prepared = self._prepare(self._piece(self._batches[index]))
        if index < KEPT_BATCHES:
            self._prepared[index] = prepared
        return prepared

    def everywhere(self, network: Callable[[Prepared], Tensor], hops: int) -> Floats:
        """Each spot's output of a network that looks so many `hops` far."""
        run = torch.no_grad()(lambda prepared: network(prepared).cpu().numpy())
        first = run(self.batch(0))
        if len(self) == 1:
            return first
        self._prepared.clear()
        tiling = Tiling(self._tissue.points, self._frames, BATCHES_PER_TILE * self._size)
        result = np.empty((len(self._frames), first.shape[1]), first.dtype)

        def fill(group: Ints) -> None:
            own, rows = tiling.surrounded(group, hops, self._neighbours)
            result[own] = run(self._prepare(self._piece(rows)))[rows.searchsorted(own)]

        threaded(fill, tiling.groups)
        return result

    def _piece(self, rows: Ints) -> Piece:
        points, frames = self._tissue.points[rows], self._frames[rows]
        graphs = [
            links(nearest(points[own], self._neighbours[frame])) * self._weights[frame]
            for frame, own in zip(np.unique(frames), rows_by_group(frames), strict=True)
        ]
        features = self._tissue.features[rows] / self._unit
        views = {name: view[rows] for name, view in self._views.items()}
        return Piece(features, views, points, frames, side_by_side(graphs))
