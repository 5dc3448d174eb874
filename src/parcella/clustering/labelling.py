"""From an embedding to named domains with a confidence."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parcella.clustering.ensemble import Ensemble, Scales
from parcella.clustering.number import ranked, weigh_numbers
from parcella.clustering.partitioners import partition
from parcella.clustering.refinement import refine_borders
from parcella.clustering.vote import vote
from parcella.core.arrays import CODE, Floats, Ints, sample_rows
from parcella.core.progress import step, track
from parcella.core.shards import Shards
from parcella.core.tissue import Frame, Tissue
from parcella.features.reduction import centred_together, pooled_components
from parcella.methods.base import EMBEDDING_WIDTH, Method

SAMPLED_SPOTS = 100_000
RUNNERS_UP = 2
CONFIDENCE_STEPS = 16


@dataclass(frozen=True)
class Labelling:
    """Codes from 0, the largest domain first, and each spot's confidence."""

    labels: Ints
    confidence: Floats


def label(
    embedding: Shards[Floats], tissue: Tissue, numbers: Sequence[int], method: Method, seed: int
) -> tuple[dict[int, Labelling], pd.DataFrame | None]:
    """A labelling for each number; without numbers, for the best few, with their evidence."""
    frames, n_spots = tissue.frames, embedding.n_spots
    with step("Smoothing"):
        scales = at_scales(embedding, frames, method)
        rows = sample_rows(n_spots, SAMPLED_SPOTS, np.random.default_rng(seed))
        sample = [scale.take(rows) for scale in scales]
    evidence = None
    fitted: dict[int, Ensemble] = {}
    if not tissue.patterned:
        logging.getLogger("parcella").warning(
            "Nothing measured is more alike between neighbours than chance explains, so %s.",
            "the domains are not supported by the data" if numbers else "there is one domain",
        )
        numbers = numbers or [1]
    elif not numbers:
        evidence, fitted = weigh_numbers(sample, n_spots, seed)
        numbers = ranked(evidence)[: 1 + RUNNERS_UP]
    labellings = {}
    for k in track(numbers, "Clustering"):
        ensemble = fitted.get(k) or Ensemble.fit(sample, n_spots, k, seed)
        labels = _assign(ensemble, scales, frames, method)
        supported = tissue.patterned or k == 1
        around = frames.map(surrounded, frames.split(labels)).joined()
        confidence = ensemble.agreement(scales, labels) * around * supported
        labellings[k] = Labelling(labels, confidence)
    return labellings, evidence


def at_scales(embedding: Shards[Floats], frames: Shards[Frame], method: Method) -> Scales:
    """The centred embedding, and its coarser versions."""
    scales = [centred_together(embedding)]
    for fraction in method.coarser_scales:
        smoothed = frames.map(
            lambda frame, x, f: frame.diffusion.smooth(x, f), scales[-1], fraction
        )
        scales.append(pooled_components(smoothed, EMBEDDING_WIDTH, damping=0))
    return scales


def surrounded(frame: Frame, labels: Ints) -> Floats:
    """The share of each spot's neighbourhood that has its label."""
    shares = frame.diffusion.capped(CONFIDENCE_STEPS).shares(labels, labels.max() + 1)
    return shares[np.arange(len(labels)), labels]


def by_size(labels: Ints) -> Ints:
    """Codes without gaps from the largest domain down, so that names do not depend on a start."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable")).astype(CODE)[labels]


def _assign(ensemble: Ensemble, scales: Scales, frames: Shards[Frame], method: Method) -> Ints:
    if method.clusterer == "consensus":
        labels = ensemble.consensus(scales)
    else:
        labels = by_size(partition(scales[0], ensemble.k, method.clusterer, ensemble.seed))
    if method.refinement == "vote":
        labels = vote(labels, frames, method.voters)
    elif method.refinement == "evidence":
        labels = refine_borders(labels, frames)
    return by_size(labels)
