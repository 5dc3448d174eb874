"""Train HAST, and embed its reconstruction of every spot."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from parcella.core.devices import multiplies_bfloat16
from parcella.core.tissue import Frame, Tissue
from parcella.methods.base import Embedding, leading_components
from parcella.methods.hast.fusion import Fusion, Hypergraphs
from parcella.methods.hast.network import Network
from parcella.methods.pieces import Pieces
from parcella.methods.training import Trainer, running

if TYPE_CHECKING:
    from parcella.methods.hast import HAST

#: Two convolutions, each to the hyperedges and back, and the degrees of the spots that those reach.
HOPS = 5


def fit(settings: HAST, tissue: Tissue, seed: int, device_name: str | None) -> Embedding:
    with running("HAST", device_name, seed) as device:
        pieces = pieces_of(settings, tissue, device)
        first = pieces.batch(0)
        sizes = first.x.shape[1], len(first.views), settings.width, settings.decoder_width
        network = Network(*sizes).to(device)
        mixed = settings.mixed_precision and multiplies_bfloat16(device)
        scale = _error_scale(settings, tissue)

        @torch.autocast("cpu", torch.bfloat16, enabled=mixed)
        def of_epoch(epoch: int) -> dict[str, Tensor]:
            return losses(settings, network, pieces.batch(epoch), scale)

        trainer = Trainer(network, settings.learning_rate)
        history = trainer.train(of_epoch, settings.epochs, "Training HAST")
        decoded = pieces.everywhere(network, HOPS)
    values = leading_components(tissue.frames.split(decoded).placed(), settings.damping)
    return Embedding(values, decoded, history, first.weights)


def pieces_of(settings: HAST, tissue: Tissue, device: torch.device) -> Pieces[Hypergraphs]:
    """The cosine of two spots' principal components stands for their genes' Pearson correlation."""
    views = dict(tissue.views) if settings.image_view else {}
    if settings.gene_view:
        genes = tissue.frames.map(Frame.smoothed, settings.gene_smoothing).joined()
        views = {"genes": genes} | views
    return Pieces(settings, tissue, views, Fusion(settings, device))


def _error_scale(settings: HAST, tissue: Tissue) -> float:
    """From the components' mean squared error to that over the genes, if they kept that scale."""
    if settings.features.balanced or tissue.basis is None:
        return 1.0
    return tissue.features.shape[1] / len(tissue.basis.genes)


def losses(
    settings: HAST, network: Network, graphs: Hypergraphs, error_scale: float
) -> dict[str, Tensor]:
    """The terms of eq. 12."""
    x, z = graphs.x, network.encode(graphs.propagated, graphs)
    terms = {}
    if settings.reconstruction_weight:
        error = torch.nn.functional.mse_loss(network.decoder(z), x)
        terms["reconstruction"] = settings.reconstruction_weight * error_scale * error
    if settings.contrast_weight:
        shuffled = x.to(z.dtype).index_select(0, torch.randperm(len(x)).to(x.device))
        corrupted = network.encode([view(shuffled) for view in graphs.views], graphs)
        contrast = network.contrast(z, corrupted, graphs)
        if settings.symmetric_contrast:
            contrast = contrast + network.contrast(corrupted, z, graphs)
        terms["contrast"] = settings.contrast_weight * contrast
    return terms
