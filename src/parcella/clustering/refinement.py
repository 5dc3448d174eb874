"""Refinement by each spot's own, unsmoothed features, which gives back what smoothing blurred."""

from dataclasses import replace
from functools import partial

import numpy as np

from parcella.clustering.vote import keeping_domains
from parcella.core.arrays import CODE, Floats, Ints
from parcella.core.kmeans import label_sums
from parcella.core.mixture import Mixtures, from_means
from parcella.core.shards import Shards
from parcella.core.threads import by_spot, over_spots
from parcella.core.tissue import Frame, features_of
from parcella.features.signal import covariance
from parcella.graphs.diffusion import CLOSE_STEPS, NEIGHBOURHOOD_STEPS

ROUNDS = 3
# The weight of a label's log share around a spot, beside the spot's own log-likelihood. Less makes
# speckles of single cells, and more leaves thin layers as wide as smoothing made them.
NEIGHBOURS_WEIGHT = 6.0
TINY = 1e-3


def refine_borders(labels: Ints, frames: Shards[Frame], weight: float = NEIGHBOURS_WEIGHT) -> Ints:
    """Move the spots whose features clearly belong to a domain next door.

    The neighbourhoods stay those of the given labels, so that a border cannot creep.
    """
    features, k = features_of(frames), int(labels.max()) + 1
    moment = covariance(features)
    pooled, priors = frames.map(_pooled), frames.map(_log_shares, frames.split(labels), k, weight)
    for _ in range(ROUNDS):
        means, sizes = domain_means(features, labels)
        model = from_means(sizes[None] / len(labels), means[None], moment[None], TINY)
        model = replace(model, shares=np.ones_like(model.shares))
        labels = keeping_domains(pooled.map(_likeliest, priors, model).joined(), labels)
    return labels


def domain_means(values: Shards[Floats], labels: Ints) -> tuple[Floats, Ints]:
    """Each domain's mean (k, d) and size."""
    sizes = np.bincount(labels)
    sums = values.map(partial(over_spots, partial(label_sums, k=len(sizes))), values.split(labels))
    return sums.total() / np.maximum(sizes, 1)[:, None], sizes


def _log_shares(frame: Frame, labels: Ints, k: int, weight: float) -> Floats:
    shares = frame.diffusion.capped(NEIGHBOURHOOD_STEPS).shares(labels, k)
    shares += TINY
    return np.multiply(np.log(shares, out=shares), weight, out=shares)


def _pooled(frame: Frame) -> tuple[Floats, float]:
    """Each spot's mean with its closest neighbours, and how many spots that mean is worth.

    The noisier the data, and so the larger its scale, the more those neighbours count.
    """
    others = min(frame.diffusion.steps / 2, NEIGHBOURHOOD_STEPS)
    close = frame.diffusion.capped(CLOSE_STEPS).smooth(frame.features)
    return by_spot(
        lambda own, near: (own + others * near) / (1 + others), frame.features, close
    ), 1 + others


def _likeliest(pooled: tuple[Floats, float], priors: Floats, model: Mixtures) -> Ints:
    def choose(features: Floats, prior: Floats) -> Ints:
        return (pooled[1] * model.scores(features)[0].T + prior).argmax(axis=1).astype(CODE)

    return by_spot(choose, pooled[0], priors)
