"""Train GCAST through both of its phases, and embed every spot."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from parcella.core.kmeans import kmeans
from parcella.core.threads import alone
from parcella.core.tissue import Tissue
from parcella.methods.base import Embedding, leading_components
from parcella.methods.gcast.augmentation import Batch
from parcella.methods.gcast.losses import sharpened, soft_assignment
from parcella.methods.gcast.network import Network
from parcella.methods.gcast.phases import first_phase, second_phase
from parcella.methods.pieces import Pieces
from parcella.methods.training import Trainer, running

if TYPE_CHECKING:
    from parcella.methods.gcast import GCAST

#: The encoder's two convolutions, the decoder's, and the degrees of the spots that those reach.
HOPS = 4
CENTRE_STARTS = 3


def fit(settings: GCAST, tissue: Tissue, seed: int, device_name: str | None) -> Embedding:
    with running("GCAST", device_name, seed) as device:
        views = tissue.views if settings.image_view else {}
        pieces = Pieces(settings, tissue, views, partial(Batch, settings, device))
        n, n_features = pieces.batch(0).x.shape
        sizes = n_features, settings.width, settings.dropout, min(settings.dec_centres, n)
        network = Network(*sizes).to(device)
        # Changing batches add noise, which GCAST's high rate does not bear in one step.
        steps = min(len(pieces), 2)
        trainer = Trainer(network, settings.learning_rate, settings.weight_decay, steps)
        first = trainer.train(
            lambda step: first_phase(settings, network, pieces.batch(step)),
            settings.epochs,
            "Training GCAST",
            settings.patience,
        )
        second = trainer.train(
            _clustering_losses(settings, network, pieces, steps, seed),
            settings.dec_epochs,
            "Refining GCAST",
            settings.patience,
        )
        z = pieces.everywhere(partial(_embedded, network.eval(), settings.propagated), HOPS)
    history = [row | {"phase": 1} for row in first] + [row | {"phase": 2} for row in second]
    values = leading_components(tissue.frames.split(z).placed(), settings.damping)
    return Embedding(values, training=history)


def _embedded(network: Network, propagated: bool, batch: Batch) -> Tensor:
    z = network.embed(batch.x, batch.graph)
    return network.decoder(batch.graph(z)) if propagated else z


def _clustering_losses(
    settings: GCAST, network: Network, pieces: Pieces[Batch], steps: int, seed: int
) -> Callable[[int], dict[str, Tensor]]:
    """The second phase's losses at each step. Its first step puts DEC's centres in place."""
    targets: dict[Batch, Tensor] = {}

    def losses(step: int) -> dict[str, Tensor]:
        batch = pieces.batch(step)
        if step % (steps * settings.dec_refresh) == 0:
            targets.clear()
        if batch not in targets:
            with torch.no_grad():
                z = network.embed(batch.x, batch.graph)
                if step == 0:
                    k, rng = len(network.centres), np.random.default_rng(seed)
                    centres = alone(kmeans, z.cpu().numpy(), k, rng, CENTRE_STARTS)
                    network.centres.copy_(torch.as_tensor(centres))
                targets[batch] = sharpened(soft_assignment(z, network.centres))
        return second_phase(settings, network, batch, targets[batch])

    return losses
