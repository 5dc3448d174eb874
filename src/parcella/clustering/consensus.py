"""The domains that an ensemble agrees on, by themselves or nested in another level."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from parcella.clustering.ensemble import Ensemble, Scales, of_each_spot
from parcella.core.arrays import CODE, Floats, Ints, sample_rows
from parcella.core.kmeans import one_hot
from parcella.graphs.neighbours import rows_by_group

LINKED_SPOTS = 600
LINKED_PER_DOMAIN = 10


def consensus(ensemble: Ensemble, scales: Scales, level: Ints | None = None) -> Ints:
    """Average linkage on how often the mixtures put two spots of a sample together.

    Every other spot joins the group whose spots it is most often put with. Given a `level`, the
    groups are unions of its domains if it has more of them, and otherwise parts of them.
    """
    k, n_spots = ensemble.k, scales[0].n_spots
    level = np.zeros(n_spots, CODE) if level is None else level
    linked = _linked(level, max(LINKED_SPOTS, LINKED_PER_DOMAIN * k), ensemble.seed)
    votes, own = ensemble.votes([scale.take(linked) for scale in scales]), level[linked]
    # By cosine, since a spot that every member divides would otherwise be far from all others.
    votes /= np.linalg.norm(votes, axis=0)
    apart = 1 - votes.T @ votes
    if level.max() >= k:
        merged = np.empty(level.max() + 1, CODE)
        merged[own] = _cut(np.where(own == own[:, None], 0, 1 + apart), k)
        return merged[level]
    groups = _cut(np.where(own == own[:, None], apart, 2), k)
    memberships = one_hot(groups, k)
    affinity = memberships @ votes.T / memberships.sum(axis=1, keepdims=True)
    parents = own[memberships.argmax(axis=1), None]

    def nearest(own: Ints, *spots: Floats) -> Ints:
        return np.where(parents == own, affinity @ ensemble.votes(spots), -1).argmax(0).astype(CODE)

    labels = of_each_spot(nearest, scales[0].split(level), *scales)
    while (emptied := np.bincount(labels, minlength=k)[groups] == 0).any():
        labels[linked[emptied]] = groups[emptied]
    return labels


def _linked(level: Ints, size: int, seed: int) -> Ints:
    """About `size` spots at random, and at least one of each domain."""
    rng = np.random.default_rng(seed)
    chosen = [
        rows[sample_rows(len(rows), -(-len(rows) * size // len(level)), rng)]
        for rows in rows_by_group(level)
    ]
    return np.sort(np.concatenate(chosen))


def _cut(distances: Floats, k: int) -> Ints:
    tree = linkage(squareform(np.maximum(distances, 0), checks=False), "average")
    tree[:, 2] = np.arange(len(tree))  # without tied heights, the cut gives exactly k
    return fcluster(tree, k, "maxclust") - 1
