"""DINO (Caron et al. 2021): a student learns to match its own moving average across crops."""

import logging
from copy import deepcopy
from math import cos, pi

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from parcella.core.errors import InputError
from parcella.core.progress import track
from parcella.histology.augment import Augmenter
from parcella.histology.encoders import Encoder, as_images
from parcella.histology.patches import PatchSet
from parcella.histology.settings import DINO

BOTTLENECK = 256
LOCAL_SHARE = 96 / 224
WARM_UP = 0.1
LARGEST_GRADIENT = 3.0


class Head(nn.Module):
    """An MLP, then the cosine to each prototype."""

    def __init__(self, width: int, prototypes: int, generator: Generator) -> None:
        super().__init__()
        hidden = min(4 * width, 2048)
        shapes = [(hidden, width), (hidden, hidden), (BOTTLENECK, hidden), (prototypes, BOTTLENECK)]
        self.weights = nn.ParameterList(
            torch.randn(shape, generator=generator) * 0.02 for shape in shapes
        )

    def forward(self, features: Tensor) -> Tensor:
        # A section's patches are much alike. Without batch norm up to the bottleneck, what they
        # share swamps what differs, and a run of a few hundred steps stays at uniform outputs.
        *layers, prototypes = self.weights
        for depth, weight in enumerate(layers):
            features = (functional.gelu(features) if depth else features) @ weight.T
            features = functional.batch_norm(features, None, None, training=True)
        return functional.normalize(features) @ functional.normalize(prototypes).T


class Distillation:
    """The two networks and the centre. The encoder's own batch norm and dropout stay frozen."""

    def __init__(self, encoder: Encoder, head: Head, settings: DINO) -> None:
        self.settings = settings
        self.teacher = nn.Sequential(encoder, head).requires_grad_(False)
        self.student = deepcopy(self.teacher).requires_grad_(True)
        self.centre: Tensor | float = 0.0

    def backward(self, views: list[Tensor]) -> float:
        """Add the loss's gradient to the student, and move the centre. Global views come first."""
        settings = self.settings
        logits = torch.stack([self.teacher(view) for view in views[:2]])  # (2, batch, prototypes)
        targets = ((logits - self.centre) / settings.teacher_temperature).softmax(-1)
        total = 0.0
        # One view's activations at a time: a third of the memory of all at once.
        for index, view in enumerate(views):
            target = targets[1 - index] if index < 2 else targets.sum(0)
            guess = (self.student(view) / settings.student_temperature).log_softmax(-1)
            loss = -(target * guess).sum(-1).mean() / (2 * len(views) - 2)
            loss.backward()
            total += loss.item()
        keep = settings.centre_momentum
        self.centre = keep * self.centre + (1 - keep) * logits.mean((0, 1))
        return total

    @torch.no_grad()
    def update_teacher(self) -> None:
        for slow, fast in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
            slow.lerp_(fast, 1 - self.settings.teacher_momentum)


def tune(
    encoder: Encoder, patches: PatchSet, settings: DINO, device: torch.device, seed: int
) -> list[float]:
    """Make the encoder the teacher of a DINO run on the patches. Returns each epoch's loss."""
    if not list(encoder.parameters()):
        raise InputError(
            "Only a transformers model or a torch module can be tuned, not a function."
        )
    if min(len(patches), settings.batch_size) < 2:
        raise InputError("Tuning the image encoder needs batches of at least two patches.")
    generator, shuffler = Generator().manual_seed(seed), np.random.default_rng(seed)
    width = encoder(as_images(patches[np.arange(1)], device)).shape[1]
    pair = Distillation(encoder, Head(width, settings.prototypes, generator).to(device), settings)
    augmenter = Augmenter(generator, device)
    local_side = min(encoder.side_for(LOCAL_SHARE * patches.size / 2), patches.size)
    parameters = list(pair.student.parameters())
    optimiser = torch.optim.SGD(parameters, momentum=0.9, weight_decay=settings.weight_decay)

    per_epoch = max(1, len(patches) // settings.batch_size)
    orders = (shuffler.permutation(len(patches)) for _ in range(settings.epochs))
    batches = [spots for order in orders for spots in np.array_split(order, per_epoch)]
    losses = []
    for done, spots in enumerate(track(batches, "Tuning the image encoder")):
        share = (done + 0.5) / len(batches)
        rate = min(share / WARM_UP, (1 + cos(pi * share)) / 2)
        optimiser.param_groups[0]["lr"] = rate * settings.learning_rate
        optimiser.zero_grad()
        images = as_images(patches[spots], device)
        losses.append(pair.backward(augmenter.views(images, local_side, settings.local_crops)))
        nn.utils.clip_grad_norm_(parameters, LARGEST_GRADIENT)
        optimiser.step()
        pair.update_teacher()
    curve = np.reshape(losses, (settings.epochs, -1)).mean(axis=1).tolist()
    logging.getLogger("parcella").info("DINO's loss went from %.2f to %.2f.", curve[0], curve[-1])
    return curve
