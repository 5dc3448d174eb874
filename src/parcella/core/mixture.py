"""Gaussian mixtures whose components share one full covariance (mclust's EEE), many at once.

With a shared covariance the E step is one matrix product for all starts together, and the M step
needs only the means: the covariance is the total scatter less that of the means. Points are
(n, d), or a stack (..., n, d) of separate problems.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parcella.core.arrays import Floats
from parcella.core.kmeans import closeness, group_means, linear_scores, lloyd, seed_centres, winners

SMALLEST_RIDGE = 1e-6
# Enough to tell a good start from a poor one.
TRIAL_ROUNDS = 4
# exp() of much less gives subnormal numbers, which are slow.
LOWEST_LOG = -40.0


@dataclass(frozen=True)
class Mixtures:
    """One mixture for each start."""

    shares: Floats  # (..., starts, k)
    means: Floats  # (..., starts, k, d)
    precision: Floats  # (..., starts, d, d)

    def scores(self, points: Floats) -> Floats:
        """Log posteriors (..., starts, k, n), up to a term for each point."""
        weights = self.means @ self.precision
        offsets = np.log(self.shares) - (weights * self.means).sum(-1) / 2
        return linear_scores(weights, offsets, points)

    def distances(self, points: Floats) -> Floats:
        """Each point's squared Mahalanobis distance from the first start's nearest mean."""
        whitening = np.linalg.cholesky(self.precision[0])
        white = points @ whitening
        nearest = closeness(self.means[0] @ whitening, white).max(axis=0)
        return np.square(white).sum(axis=1) - 2 * nearest

    def __getitem__(self, index: Any) -> Mixtures:
        return Mixtures(self.shares[index], self.means[index], self.precision[index])


def posteriors(scores: Floats) -> tuple[Floats, Floats]:
    """The softmax over components, written over `scores`, and its log normaliser."""
    highest = scores.max(axis=-2, keepdims=True)
    scores -= highest
    np.exp(np.maximum(scores, LOWEST_LOG, out=scores), out=scores)
    total = scores.sum(axis=-2, keepdims=True)
    scores *= 1 / total
    return scores, (highest + np.log(total))[..., 0, :]


def second_moment(points: Floats) -> Floats:
    """(..., 1, d, d): the mean outer product, with an axis for the starts."""
    return (points.mT @ points).astype(np.float64)[..., None, :, :] / points.shape[-2]


def from_means(shares: Floats, means: Floats, moment: Floats, ridge: float) -> Mixtures:
    """The M step. `ridge` adds that share of the mean variance to every direction."""
    shares, means, d = shares.astype(np.float64), means.astype(np.float64), moment.shape[-1]
    covariance = moment - (means * shares[..., None]).mT @ means
    within = np.maximum(np.linalg.trace(covariance), 0)
    added = ridge * within / d + SMALLEST_RIDGE * np.linalg.trace(moment) + 1e-20
    return Mixtures(shares, means, np.linalg.inv(covariance + added[..., None, None] * np.eye(d)))


def fit(
    points: Floats, memberships: Floats, *, rounds: int, ridge: float = 0.0
) -> tuple[Mixtures, Floats]:
    """EM from memberships (..., starts, k, n); also each start's mean log-likelihood."""
    moment = second_moment(points)
    for _ in range(rounds):
        means, sizes = group_means(points, memberships)
        # Hard memberships count a tied point twice, so the shares are of their own total.
        mixtures = from_means(sizes / sizes.sum(-1, keepdims=True), means, moment, ridge)
        memberships, normaliser = posteriors(mixtures.scores(points))
    constant = np.linalg.slogdet(mixtures.precision)[1] - points.shape[-1] * np.log(2 * np.pi)
    quadratic = (mixtures.precision * moment).sum(axis=(-2, -1))
    return mixtures, normaliser.mean(axis=-1, dtype=np.float64) + (constant - quadratic) / 2


def merged(mixtures: Mixtures, k: int) -> tuple[Floats, Floats]:
    """Shares and means after joining components, the least distinct pair first, down to k.

    A pair's distance is weighted by the root of its size: between Ward's rule, which gives up
    small niches, and plain distance, which keeps every outlier.
    """
    *stack, many, d = mixtures.means.shape
    shares, means = (
        mixtures.shares.reshape(-1, many).copy(),
        mixtures.means.reshape(-1, many, d).copy(),
    )
    precision, starts = mixtures.precision.reshape(-1, d, d), np.arange(len(shares))
    for size in range(many, k, -1):
        inner = means @ precision @ means.mT
        squares = np.einsum("sii->si", inner)
        harmonic = 1 / (1 / shares[:, :, None] + 1 / shares[:, None, :])
        cost = (squares[:, :, None] + squares[:, None, :] - 2 * inner) * np.sqrt(harmonic)
        cost[:, np.tri(size, dtype=bool)] = np.inf
        keep, drop = np.divmod(cost.reshape(len(starts), -1).argmin(axis=1), size)
        total = shares[starts, keep] + shares[starts, drop]
        pull = (shares[starts, drop] / total)[:, None]
        means[starts, keep] += pull * (means[starts, drop] - means[starts, keep])
        shares[starts, keep] = total
        shares[starts, drop], means[starts, drop] = shares[:, -1], means[:, -1]
        shares, means = shares[:, :-1], means[:, :-1]
    return shares.reshape(*stack, k), means.reshape(*stack, k, d)


def best_mixture(
    points: Floats, k: int, rng: np.random.Generator, *, starts: int, rounds: int, ridge: float
) -> Mixtures:
    """The most likely of `starts` k-means starts and as many merged from twice the components.

    Only that one is fitted for the further `rounds`.
    """
    seeds = seed_centres(points, min(2 * k, points.shape[-2]), starts, rng)
    fine, _ = fit(points, lloyd(points, seeds, 3), rounds=TRIAL_ROUNDS, ridge=ridge)
    joined = from_means(*merged(fine, k), second_moment(points), ridge).scores(points)
    both = np.concatenate([lloyd(points, seeds[..., :k, :], 4), winners(joined)], axis=-3)
    mixtures, likelihoods = fit(points, both, rounds=TRIAL_ROUNDS, ridge=ridge)
    stack = np.indices((*likelihoods.shape[:-1], 1))[:-1]
    best = mixtures[*stack, likelihoods.argmax(axis=-1, keepdims=True)]
    return fit(points, posteriors(best.scores(points))[0], rounds=rounds, ridge=ridge)[0]
