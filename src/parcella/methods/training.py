"""The training loop that HAST and GCAST share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import inf, isfinite

import numpy as np
import torch
from torch import Tensor

from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.progress import track
from parcella.core.tissue import Tissue
from parcella.features.settings import Features

History = list[dict[str, float]]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state as it was."""
    on_cuda = device.type == "cuda"
    with torch.random.fork_rng(devices=[device] if on_cuda else []):
        torch.default_generator.manual_seed(seed)
        if on_cuda:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


def standard_input(tissue: Tissue, settings: Features) -> tuple[Floats, float]:
    """A network's input, and the factor from its mean squared error to that over the genes.

    Balanced features have lost the genes' scale, and get a mean square of one.
    """
    features = tissue.features
    if settings.balanced:
        return features / np.float32(np.sqrt(np.square(features).mean())), 1.0
    return features, features.shape[1] / len(tissue.basis.genes) if tissue.basis else 1.0


def train(
    parameters: Iterable[Tensor],
    losses: Callable[[int], dict[str, Tensor]],
    *,
    epochs: int,
    learning_rate: float,
    weight_decay: float = 0.0,
    patience: int | None = None,
    steps: int = 1,
    description: str,
) -> History:
    """Minimise the sum of `losses(step)` with Adam, and return each term's value by epoch.

    An epoch is several `steps` if asked, which share its rate. Training ends early after
    `patience` epochs without a new lowest sum.
    """
    adam = torch.optim.Adam(
        parameters, learning_rate / steps, weight_decay=weight_decay, fused=True
    )
    history: History = []
    lowest, lowest_epoch = inf, 0
    for epoch in track(range(epochs), description):
        for step in range(epoch * steps, (epoch + 1) * steps):
            terms = losses(step)
            total = torch.stack(list(terms.values())).sum()
            adam.zero_grad()
            total.backward()
            adam.step()
        if not isfinite(value := total.item()):
            raise InputError(f"{description} diverged in epoch {epoch + 1}: lower learning_rate.")
        history.append({name: term.item() for name, term in terms.items()})
        if value < lowest:
            lowest, lowest_epoch = value, epoch
        if patience is not None and epoch - lowest_epoch >= patience:
            break
    return history
