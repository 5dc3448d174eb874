"""Build HAST's hypergraphs, train its network, and embed the reconstruction."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from parcella.core.arrays import Ints, Sparse, blocks
from parcella.core.devices import choose_device
from parcella.core.errors import InputError
from parcella.core.tissue import Frame, Tissue
from parcella.graphs.hypergraphs import convolution, fuse, incidence, without_loops
from parcella.graphs.operators import degree_normalised, row_stochastic, subgraph, undirected
from parcella.graphs.similarity import most_similar
from parcella.graphs.tiles import batches
from parcella.methods.base import Embedding, leading_components
from parcella.methods.hast.network import Graphs, Network
from parcella.methods.propagation import Operator
from parcella.methods.training import seeded, standard_input, train

if TYPE_CHECKING:
    from parcella.methods.hast import HAST

DECODED_SPOTS = 50_000


def fit(settings: "HAST", tissue: Tissue, seed: int, device_name: str | None) -> Embedding:
    device = choose_device(device_name)
    features, error_scale = standard_input(tissue, settings.features)
    parts = batches(tissue.points, tissue.frames.codes, settings.batch_spots)
    views = hypergraphs(settings, tissue, parts)
    fused, weights = fuse(list(views.values()))

    @cache
    def batch(index: int) -> tuple[Tensor, Graphs]:
        rows = parts[index]
        pieces = [subgraph(view, rows) for view in views.values()]
        own = graphs(pieces, subgraph(fused, rows), settings.hypergraph, device)
        return torch.as_tensor(features[rows], device=device), own

    def in_passing(matrix: Sparse) -> Callable[[Tensor], Tensor]:
        """Over all spots the operators are large, so each exists only while it is applied."""
        return lambda values: _operator(matrix, settings.hypergraph, device)(values)

    with seeded(seed, device):
        sizes = features.shape[1], len(views), settings.width, settings.decoder_width
        network = Network(*sizes).to(device)
        history = train(
            network.parameters(),
            lambda epoch: losses(settings, network, *batch(epoch % len(parts)), error_scale),
            epochs=settings.epochs,
            learning_rate=settings.learning_rate,
            description="Training HAST",
        )
    with torch.no_grad():
        whole = replace(
            batch(0)[1], views=list(map(in_passing, views.values())), fused=in_passing(fused)
        )
        batch.cache_clear()
        z = network.encode(torch.as_tensor(features, device=device), whole)
        decoded = [network.decoder(z[block]).cpu() for block in blocks(len(z), DECODED_SPOTS)]
    reconstruction = torch.cat(decoded).numpy()
    shares = dict(zip(views, weights.tolist(), strict=True))
    values = leading_components(tissue.frames.split(reconstruction).placed(), settings.damping)
    return Embedding(values, reconstruction, history, shares)


def hypergraphs(settings: "HAST", tissue: Tissue, parts: list[Ints]) -> dict[str, Sparse]:
    """Each view's incidence matrix.

    The cosine of two spots' principal components stands for their genes' Pearson correlation.
    """
    similar = (
        {"genes": tissue.frames.map(Frame.smoothed, settings.gene_smoothing).joined()}
        if settings.gene_view
        else {}
    )
    similar |= tissue.views if settings.image_view else {}
    views = {name: most_similar(view, settings.similar, parts) for name, view in similar.items()}
    if settings.spatial_view:
        views["space"] = settings.spatial_neighbours(tissue)
    if not views:
        raise InputError("HAST needs a view: switch on the gene, the spatial or the image view.")
    return {name: incidence(neighbours) for name, neighbours in views.items()}


def graphs(views: list[Sparse], fused: Sparse, hypergraph: bool, device: torch.device) -> Graphs:
    *own, joint = (_operator(matrix, hypergraph, device) for matrix in (*views, fused))
    context = Operator.general(row_stochastic(without_loops(fused.T.tocsr())), device)
    return Graphs(own, joint, context)


def _operator(matrix: Sparse, hypergraph: bool, device: torch.device) -> Callable[[Tensor], Tensor]:
    if not hypergraph:
        return Operator.symmetric(degree_normalised(undirected(matrix)), device)
    half = Operator.general(convolution(matrix), device)
    return lambda values: half(half.transposed(values))


def losses(
    settings: "HAST", network: Network, x: Tensor, graphs: Graphs, error_scale: float
) -> dict[str, Tensor]:
    """The terms of eq. 12."""
    z = network.encode(x, graphs)
    terms = {}
    if settings.reconstruction_weight:
        error = torch.nn.functional.mse_loss(network.decoder(z), x)
        terms["reconstruction"] = settings.reconstruction_weight * error_scale * error
    if settings.contrast_weight:
        corrupted = network.encode(x[torch.randperm(len(x), device=x.device)], graphs)
        contrast = network.contrast(z, corrupted, graphs)
        if settings.symmetric_contrast:
            contrast = contrast + network.contrast(corrupted, z, graphs)
        terms["contrast"] = settings.contrast_weight * contrast
    return terms
