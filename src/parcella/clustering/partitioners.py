"""The papers' five clusterers. Each is fitted on a sample of the spots and labels them all."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from parcella.clustering.communities import communities
from parcella.core.arrays import CODE, Floats, Ints, sample_rows
from parcella.core.estimators import fit_on_one_core
from parcella.core.mixture import Mixtures, best_mixture, fit, posteriors
from parcella.core.shards import Shards
from parcella.core.threads import alone, by_spot
from parcella.features.reduction import column_means

FITTED_SPOTS = 20_000
MEDOID_SPOTS = 2000
STARTS = 10
ROUNDS = 60
#: A mixture is fitted without this share of the spots: those furthest from their tenth nearest.
OUTLIERS, COMPANIONS = 0.02, 10

Labeller = Callable[[Floats], Ints]


def _mixture(points: Floats, k: int, rng: np.random.Generator) -> Labeller:
    """scikit-learn's starts, all from k-means, often miss the best mixture of tissue layers."""
    usual = _without_outliers(points, k)
    centre = column_means(usual)
    mixture = alone(_likeliest, usual - centre, k, rng)
    return lambda spots: mixture.scores(spots - centre)[0].argmax(axis=0)


def _likeliest(points: Floats, k: int, rng: np.random.Generator) -> Mixtures:
    """Starts are compared at their end: without a ridge, the first rounds say little about it."""
    copies = np.broadcast_to(points, (STARTS // 2, *points.shape))
    ends = best_mixture(copies, k, rng, starts=1, rounds=ROUNDS, ridge=0)[:, 0]
    mixtures, likelihoods = fit(points, posteriors(ends.scores(points))[0], rounds=1)
    return mixtures[[likelihoods.argmax()]]


def _without_outliers(points: Floats, k: int) -> Floats:
    """A few far spots raise the likelihood most with a component of their own."""
    from sklearn.neighbors import NearestNeighbors

    if not (dropped := min(int(OUTLIERS * len(points)), len(points) - k)):
        return points
    distances, _ = NearestNeighbors(n_neighbors=COMPANIONS).fit(points).kneighbors()
    return points[np.sort(np.argsort(distances[:, -1], kind="stable")[:-dropped])]


def _kmeans(points: Floats, k: int, rng: np.random.Generator) -> Labeller:
    from sklearn.cluster import KMeans

    kmeans = KMeans(k, n_init=STARTS, random_state=int(rng.integers(2**31)))
    return _nearest(fit_on_one_core(kmeans, points).cluster_centers_)


def _kmedoids(points: Floats, k: int, rng: np.random.Generator) -> Labeller:
    from kmedoids import fasterpam

    sample = points[sample_rows(len(points), max(MEDOID_SPOTS, k), rng)]
    found = fasterpam(cdist(sample, sample), k, random_state=int(rng.integers(2**31)), n_cpu=1)
    return _nearest(sample[found.medoids])


def _communities(algorithm: str, points: Floats, k: int, rng: np.random.Generator) -> Labeller:
    labels, tree = communities(points, k, algorithm, rng), KDTree(points)
    return lambda spots: labels[tree.query(spots, eps=1)[1]]


def _nearest(centres: Floats) -> Labeller:
    return lambda spots: cdist(spots, centres, "sqeuclidean").argmin(axis=1)


PARTITIONERS: dict[str, Callable[[Floats, int, np.random.Generator], Labeller]] = {
    "mixture": _mixture,
    "kmeans": _kmeans,
    "kmedoids": _kmedoids,
    "louvain": partial(_communities, "louvain"),
    "leiden": partial(_communities, "leiden"),
}


def partition(points: Shards[Floats], k: int, clusterer: str, seed: int) -> Ints:
    rng = np.random.default_rng(seed)
    sample = points.take(sample_rows(points.n_spots, FITTED_SPOTS, rng))
    label = PARTITIONERS[clusterer](sample, k, rng)
    return points.map(partial(by_spot, lambda spots: label(spots).astype(CODE))).joined()
