"""k-means from many starts at once, on one set of points (n, d) or a stack of them (..., n, d).

scikit-learn runs starts one after another, and its import alone outlasts a section's whole run.
"""

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints


def one_hot(labels: Ints, k: int) -> Floats:
    """(..., n) labels → (..., k, n) memberships."""
    return (labels[..., None, :] == np.arange(k)[:, None]).astype(np.float32)


def label_sums(points: Floats, labels: Ints, k: int) -> Floats:
    """(k, d): the sum of the points that have each label."""
    n = len(labels)
    return sparse.csc_array((np.ones(n, points.dtype), labels, np.arange(n + 1)), (k, n)) @ points


def group_means(points: Floats, memberships: Floats) -> tuple[Floats, Floats]:
    """Means (..., starts, k, d) and sizes (..., starts, k) of memberships (..., starts, k, n)."""
    *groups, n = memberships.shape
    sizes = (memberships.reshape(-1, n) @ np.ones(n, memberships.dtype)).reshape(groups) + 1e-6
    sums = memberships.reshape(*points.shape[:-2], -1, n) @ points
    return sums.reshape(*groups, -1) / sizes[..., None], sizes


def linear_scores(weights: Floats, offsets: Floats, points: Floats) -> Floats:
    """weights (..., starts, k, d) · points + offsets (..., starts, k) → (..., starts, k, n)."""
    stack = points.shape[:-2]
    scores = weights.reshape(*stack, -1, weights.shape[-1]).astype(points.dtype) @ points.mT
    scores += offsets.reshape(*stack, -1, 1).astype(points.dtype)
    return scores.reshape(*offsets.shape, -1)


def closeness(centres: Floats, points: Floats) -> Floats:
    """Scores that are highest for each point's nearest centre."""
    return linear_scores(centres, -np.square(centres).sum(-1) / 2, points)


def winners(scores: Floats) -> Floats:
    """Memberships, written over the scores, that give each point to its highest score."""
    return np.equal(scores, scores.max(axis=-2, keepdims=True), out=scores)


def seed_centres(points: Floats, k: int, starts: int, rng: np.random.Generator) -> Floats:
    """k-means++ seeds (..., starts, k, d). The first few of them are such seeds too."""
    *stack, n, d = points.shape
    squares = np.square(points).sum(axis=-1)[..., None, :]
    centres = np.empty((*stack, starts, k, d), points.dtype)
    gaps = np.ones((*stack, starts, n), points.dtype)
    for index in range(k):
        cumulative = gaps.cumsum(axis=-1)
        levels = (rng.random((*stack, starts, 1)) * cumulative[..., -1:]).astype(points.dtype)
        chosen = np.take_along_axis(points, (cumulative >= levels).argmax(-1)[..., None], axis=-2)
        centres[..., index, :] = chosen
        new = np.maximum(squares - 2 * closeness(chosen, points), 0)
        gaps = np.minimum(gaps, new) if index else new
    return centres


def lloyd(points: Floats, centres: Floats, rounds: int) -> Floats:
    """Memberships (..., starts, k, n) after some rounds of Lloyd's algorithm."""
    for _ in range(rounds):
        centres, _ = group_means(points, winners(closeness(centres, points)))
    return winners(closeness(centres, points))


def kmeans(points: Floats, k: int, rng: np.random.Generator, starts: int = 10) -> Floats:
    """The centres (k, d) of the start that ends with the least squared error."""
    centres, _ = group_means(points, lloyd(points, seed_centres(points, k, starts, rng), 30))
    return centres[closeness(centres, points).max(axis=1).sum(axis=1).argmax()]
