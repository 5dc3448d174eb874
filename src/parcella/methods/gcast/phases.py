"""The weighted terms of GCAST's two objectives (the paper's eq. 11 and 12)."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from parcella.methods.gcast.augmentation import Batch
from parcella.methods.gcast.losses import Keys, dec, info_nce, kl_divergence, soft_assignment
from parcella.methods.gcast.network import Network

if TYPE_CHECKING:
    from parcella.methods.gcast import GCAST


def first_phase(settings: GCAST, network: Network, batch: Batch) -> dict[str, Tensor]:
    """Reconstruction and KL averaged over the two views, and the contrast within and between."""
    unmasked, thinned = batch.perturbed(settings.masked_spots, settings.dropped_edges)
    projected = network.project(batch.x)
    one, two = network.encode(projected, batch.graph), network.encode(projected * unmasked, thinned)
    errors = network.reconstruction_error(one.z, batch.graph, batch.x, batch.power)
    errors = errors + network.reconstruction_error(two.z, thinned, batch.x, batch.power)
    terms = {
        "reconstruction": settings.reconstruction_weight * errors / 2,
        "kl": settings.kl_weight * (kl_divergence(one) + kl_divergence(two)) / (2 * len(batch.x)),
    }
    if settings.contrast_weight:
        (u1, v1), (u2, v2) = _sides(settings, batch, one.z, two.z)
        total = 2 * info_nce(u1, v2) + info_nce(u1, v1) + info_nce(u2, v2)
        terms["contrast"] = settings.contrast_weight * total / 24
    return terms


def second_phase(
    settings: GCAST, network: Network, batch: Batch, target: Tensor
) -> dict[str, Tensor]:
    """One view, with DEC's pull towards the centres."""
    latent = network.encode(network.project(batch.x), batch.graph)
    error = network.reconstruction_error(latent.z, batch.graph, batch.x, batch.power)
    terms = {
        "reconstruction": settings.reconstruction_weight * error,
        "kl": settings.dec_kl_weight * kl_divergence(latent) / len(batch.x),
        "dec": settings.dec_weight * dec(soft_assignment(latent.z, network.centres), target),
    }
    if settings.contrast_weight:
        [sides] = _sides(settings, batch, latent.z)
        terms["contrast"] = settings.contrast_weight * info_nce(*sides) / 6
    return terms


def _sides(settings: GCAST, batch: Batch, *views: Tensor) -> list[tuple[Tensor, Keys]]:
    """Each view's z as the left and as the right side of a contrast."""
    negatives = torch.randperm(len(batch.x))[: settings.negatives].to(batch.x.device)
    return [(z / settings.temperature, Keys.of(z, batch.positives, negatives)) for z in views]
