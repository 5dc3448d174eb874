"""Kernel regression on some of the guided spots: a spot resembles those like it and near it."""

from dataclasses import dataclass

import numpy as np

from parcella.clustering.guidance.spot_profiles import Spots, squared_distances
from parcella.core.arrays import Floats, Ints
from parcella.core.kmeans import one_hot

#: How much likeness counts everywhere, nearness within a frame, and the two together.
ALIKE, NEAR, BOTH = 1.0, 0.1, 0.5
#: In radii of the frame.
REACH = 3.0
NOISE = 0.2
#: The margin of votes against its label at which a landmark counts a third.
OUTVOTED = 0.4


def similarity(one: Spots, other: Spots) -> Floats:
    """The covariance of a Gaussian process, with exponential kernels on profiles and places."""
    alike = _falling(squared_distances(one.profiles, other.profiles), 1)
    near = _falling(squared_distances(one.places, other.places), REACH)
    near *= one.frames[:, None] == other.frames
    near *= NEAR + BOTH * alike
    return near + ALIKE * alike


def _falling(squares: Floats, length: float) -> Floats:
    np.sqrt(squares, out=squares)
    squares *= -1 / length
    return np.exp(squares, out=squares)


@dataclass(frozen=True)
class Landmarks:
    spots: Spots
    weights: Floats
    #: (k, landmarks): the votes that each gets from the others.
    left_out: Floats
    #: From 0 to 1. Each domain has a landmark that is trusted fully.
    trust: Floats

    @classmethod
    def fit(cls, spots: Spots, labels: Ints, k: int) -> Landmarks:
        """A second fit counts for little the landmarks that the others outvote in the first."""
        kernel, given = similarity(spots, spots), one_hot(labels, k)
        targets, trust = given - 1 / k, np.ones(len(spots))
        for last in False, True:
            inverse = np.linalg.inv(kernel + np.diag(NOISE / trust))
            weights = targets @ inverse
            left_out = targets - weights / inverse.diagonal()
            if not last:
                deficits = left_out.max(axis=0) - (left_out * given).sum(axis=0)
                trust = np.exp(-np.square(deficits / OUTVOTED)) + 1e-3
                trust /= (given * trust).max(axis=1)[labels]
        return cls(spots, weights.astype(np.float32), left_out, trust)

    def votes(self, spots: Spots) -> Floats:
        """(k, spots): up to about one for a domain whose guides a spot is among."""
        return self.weights @ similarity(spots, self.spots).T


def evenly(labels: Ints, size: int, rng: np.random.Generator) -> Ints:
    """About `size` of the labelled rows, in order. Labels take turns, so that none is missed."""
    rows = rng.permutation(np.flatnonzero(labels >= 0))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    turns = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.sort(rows[np.argsort(turns, kind="stable")[: max(size, 3 * (labels.max() + 1))]])
