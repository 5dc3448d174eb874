"""Train GCAST through both of its phases, and embed every spot."""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from parcella.core.arrays import Floats, Sparse
from parcella.core.devices import choose_device
from parcella.core.estimators import fit_on_one_core
from parcella.core.tissue import Tissue
from parcella.graphs.operators import (
    degree_normalised,
    inverse_distances,
    subgraph,
    undirected,
    with_self_loops,
)
from parcella.graphs.tiles import batches
from parcella.methods.base import Embedding, leading_components
from parcella.methods.gcast.augmentation import Batch
from parcella.methods.gcast.losses import sharpened, soft_assignment
from parcella.methods.gcast.network import Network
from parcella.methods.gcast.phases import first_phase, second_phase
from parcella.methods.propagation import Operator
from parcella.methods.training import History, seeded, standard_input, train

if TYPE_CHECKING:
    from parcella.methods.gcast import GCAST


def fit(settings: "GCAST", tissue: Tissue, seed: int, device_name: str | None) -> Embedding:
    device = choose_device(device_name)
    features, _ = standard_input(tissue, settings.features)
    graph = undirected(settings.spatial_neighbours(tissue))
    parts = batches(tissue.points, tissue.frames.codes, settings.batch_spots)
    # Changing batches add noise, which GCAST's high rate does not bear in one step.
    steps = 1 if len(parts) == 1 else 2
    modalities = [features] if settings.gene_view else []
    modalities += tissue.views.values() if settings.image_view else []

    @cache
    def part(index: int) -> Batch:
        rows = parts[index]
        edges = subgraph(graph, rows)
        weights = positives(edges, [view[rows] for view in modalities], settings.spatial_view)
        return Batch(features[rows], with_self_loops(edges), weights, device)

    def batch(step: int) -> Batch:
        return part(step % len(parts))

    with seeded(seed, device):
        network = Network(features.shape[1], settings.width, settings.dropout).to(device)
        run = partial(
            train,
            learning_rate=settings.learning_rate,
            weight_decay=settings.weight_decay,
            patience=settings.patience,
            steps=steps,
        )
        first = run(
            network.parameters(),
            lambda step: first_phase(settings, network, batch(step)),
            epochs=settings.epochs,
            description="Training GCAST",
        )
        second = _cluster_phase(settings, network, batch, run, steps, seed)
    whole = Operator.symmetric(degree_normalised(with_self_loops(graph)), device)
    z = network.embed(torch.as_tensor(features, device=device), whole)
    values = tissue.frames.split((whole(z) if settings.propagated else z).cpu().numpy()).placed()
    history = [row | {"phase": 1} for row in first] + [row | {"phase": 2} for row in second]
    return Embedding(leading_components(values, settings.damping), training=history)


def positives(graph: Sparse, modalities: list[Floats], spatial: bool) -> Sparse:
    """The sum of A + I and of each modality's symmetrised edge weights with a unit diagonal."""
    total = with_self_loops(graph) * np.float32(spatial)
    for values in modalities:
        weights = inverse_distances(graph, values)
        total += with_self_loops((weights + weights.T) / 2)
    return total


def _cluster_phase(
    settings: "GCAST",
    network: Network,
    batch: Callable[[int], Batch],
    run: Callable[..., History],
    steps: int,
    seed: int,
) -> History:
    if not settings.dec_epochs:
        return []
    start = network.embed(batch(0).x, batch(0).graph)
    k = min(settings.dec_centres, len(start))
    kmeans = KMeans(k, n_init=3, random_state=int(np.random.default_rng(seed).integers(2**31)))
    found = fit_on_one_core(kmeans, start.cpu().numpy()).cluster_centers_
    centres = start.new_tensor(found).requires_grad_()
    targets: dict[int, Tensor] = {}

    def losses(step: int) -> dict[str, Tensor]:
        spots = batch(step)
        if step % (steps * settings.dec_refresh) == 0:
            targets.clear()
        if id(spots) not in targets:
            z = network.embed(spots.x, spots.graph)
            targets[id(spots)] = sharpened(soft_assignment(z, centres.detach()))
        return second_phase(settings, network, spots, centres, targets[id(spots)])

    parameters = [*network.parameters(), centres]
    return run(parameters, losses, epochs=settings.dec_epochs, description="Refining GCAST")
