"""Many mixtures of one embedding: how they vote, and how firmly they agree on each spot.

One mixture's answer moves with its start, its smoothing and its number of dimensions. The
ensemble fits some for each smoothing and dimension, and asks which spots they keep together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Ints, sample_rows
from parcella.core.kmeans import one_hot
from parcella.core.mixture import Mixtures, best_mixture, posteriors
from parcella.core.shards import Shards
from parcella.core.threads import by_spot, over_spots, threaded

DIMENSIONS = (8, 11, 15, 20)
MEMBERS_PER_DIMENSION = 6
STARTS = 2
ROUNDS = 8
# Shrinks the covariance towards a sphere, lest a faint but very smooth direction decide.
RIDGE = 0.2
# Smoothed spots are far from independent, so a mixture is much too sure of each. Its log odds are
# divided by this: a cut through a gradual change then parts spots less than a true gap does.
TEMPERATURE = 4
FITTED_SPOTS = (1000, 4000)
COMPARED_SPOTS = 100_000

#: The embedding at each smoothing.
Scales = Sequence[Shards[Floats]]


@dataclass(frozen=True)
class Ensemble:
    """Mixtures, each with the scale of the embedding whose leading columns it reads."""

    members: Sequence[tuple[int, Mixtures]]
    k: int
    seed: int

    @classmethod
    def fit(cls, sample: Sequence[Floats], n_spots: int, k: int, seed: int) -> Ensemble:
        """`sample` holds some of the `n_spots` at each scale."""
        n, rngs = len(sample[0]), np.random.default_rng(seed).spawn(len(DIMENSIONS))
        size = max(int(np.clip(n_spots // 50, *FITTED_SPOTS)), 30 * k)
        chosen = [index % len(sample) for index in range(MEMBERS_PER_DIMENSION)]

        def members(job: tuple[int, np.random.Generator]) -> list[tuple[int, Mixtures]]:
            d, rng = job
            points = np.stack([sample[scale][sample_rows(n, size, rng), :d] for scale in chosen])
            mixtures = best_mixture(points, k, rng, starts=STARTS, rounds=ROUNDS, ridge=RIDGE)
            return [(scale, mixtures[index]) for index, scale in enumerate(chosen)]

        fitted = threaded(members, list(zip(DIMENSIONS, rngs, strict=True)))
        return cls([member for some in fitted for member in some], k, seed)

    def scores(self, spots: Sequence[Floats]) -> Floats:
        """Log posteriors (members, k, spots)."""
        return np.concatenate(
            [each.scores(spots[scale][:, : each.means.shape[-1]]) for scale, each in self.members]
        )

    def votes(self, spots: Sequence[Floats], temperature: float = TEMPERATURE) -> Floats:
        """(members × k, spots): how each member divides a spot between its components."""
        return posteriors(self.scores(spots) / np.float32(temperature))[0].reshape(
            -1, len(spots[0])
        )

    def agreement(self, scales: Scales, labels: Ints) -> Floats:
        """For each spot, the share of its companions in another mixture that have its label."""
        k = int(labels.max()) + 1
        rows = sample_rows(len(labels), COMPARED_SPOTS, np.random.default_rng(self.seed))
        spots = [scale.take(rows) for scale in scales]
        overlap = over_spots(
            lambda own, *x: self.votes(x, 1) @ one_hot(own, k).T, labels[rows], *spots
        )
        purity = (overlap / np.maximum(overlap.sum(axis=1, keepdims=True), 1)).T.astype(np.float32)

        def share(own: Ints, *spots: Floats) -> Floats:
            return np.take_along_axis(purity @ self.votes(spots, 1), own[None], axis=0)[0]

        return np.clip(
            of_each_spot(share, scales[0].split(labels), *scales) / len(self.members), 0, 1
        )


def of_each_spot(function: Callable[..., np.ndarray], first: Shards, *others: Shards) -> np.ndarray:
    return first.map(partial(by_spot, function), *others).joined()
