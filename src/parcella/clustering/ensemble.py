"""Many mixtures of one embedding: their consensus, and how firmly they agree on each spot.

One mixture's answer moves with its start, its smoothing and its number of dimensions. The
ensemble fits some for each smoothing and dimension, and asks which spots they keep together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from parcella.core.arrays import CODE, Floats, Ints, sample_rows
from parcella.core.kmeans import one_hot, winners
from parcella.core.mixture import Mixtures, best_mixture, posteriors
from parcella.core.shards import Shards
from parcella.core.threads import by_spot, over_spots

DIMENSIONS = (8, 10, 12, 15)
MEMBERS_PER_DIMENSION = 6
STARTS = 2
ROUNDS = 12
# Shrinks the covariance towards a sphere, lest a faint but very smooth direction decide.
RIDGE = 0.2
FITTED_SPOTS = (1000, 4000)
LINKED_SPOTS = 600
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
    def fit(cls, sample: Sequence[Floats], n_spots: int, k: int, seed: int) -> "Ensemble":
        """`sample` holds some of the `n_spots` at each scale."""
        n, rng = len(sample[0]), np.random.default_rng(seed)
        size = max(int(np.clip(n_spots // 50, *FITTED_SPOTS)), 30 * k)
        chosen = [index % len(sample) for index in range(MEMBERS_PER_DIMENSION)]
        members = []
        for d in DIMENSIONS:
            points = np.stack([sample[scale][sample_rows(n, size, rng), :d] for scale in chosen])
            mixtures = best_mixture(points, k, rng, starts=STARTS, rounds=ROUNDS, ridge=RIDGE)
            members += [(scale, mixtures[index]) for index, scale in enumerate(chosen)]
        return cls(members, k, seed)

    def scores(self, spots: Sequence[Floats]) -> Floats:
        """Log posteriors (members, k, spots)."""
        return np.concatenate(
            [each.scores(spots[scale][:, : each.means.shape[-1]]) for scale, each in self.members]
        )

    def votes(self, spots: Sequence[Floats]) -> Floats:
        """(members × k, spots): a one where a member puts a spot."""
        return winners(self.scores(spots)).reshape(-1, len(spots[0]))

    def consensus(self, scales: Scales) -> Ints:
        """Average linkage on how often the members part two spots of a sample.

        Every other spot joins the group whose spots it is most often put with.
        """
        linked, spots = self._sample(scales, max(LINKED_SPOTS, 10 * self.k))
        votes = self.votes(spots)
        together = votes.T @ votes
        tree = linkage(squareform(together.max() - together, checks=False), "average")
        tree[:, 2] = np.arange(len(tree))  # without tied heights, the cut gives exactly k
        groups = fcluster(tree, self.k, "maxclust") - 1
        memberships = one_hot(groups, self.k)
        affinity = memberships @ votes.T / memberships.sum(axis=1, keepdims=True)
        labels = _of_each(lambda *own: (affinity @ self.votes(own)).argmax(0).astype(CODE), *scales)
        emptied = np.bincount(labels, minlength=self.k)[groups] == 0
        labels[linked[emptied]] = groups[emptied]
        return labels

    def agreement(self, scales: Scales, labels: Ints) -> Floats:
        """For each spot, the share of its companions in another mixture that have its label."""
        k = int(labels.max()) + 1
        rows, spots = self._sample(scales, COMPARED_SPOTS)
        overlap = over_spots(
            lambda own, *x: self.votes(x) @ one_hot(own, k).T, labels[rows], *spots
        )
        purity = (overlap / np.maximum(overlap.sum(axis=1, keepdims=True), 1)).T.astype(np.float32)

        def share(own: Ints, *spots: Floats) -> Floats:
            soft = posteriors(self.scores(spots))[0].reshape(purity.shape[1], -1)
            return np.take_along_axis(purity @ soft, own[None], axis=0)[0]

        return np.clip(_of_each(share, scales[0].split(labels), *scales) / len(self.members), 0, 1)

    def _sample(self, scales: Scales, size: int) -> tuple[Ints, list[Floats]]:
        rows = sample_rows(scales[0].n_spots, size, np.random.default_rng(self.seed))
        return rows, [scale.take(rows) for scale in scales]


def _of_each(function: Callable[..., np.ndarray], first: Shards, *others: Shards) -> np.ndarray:
    return first.map(partial(by_spot, function), *others).joined()
