"""The papers' five clusterers. Each is fitted on a sample of the spots and labels them all."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from parcella.clustering.communities import communities
from parcella.core.arrays import CODE, Floats, Ints, sample_rows
from parcella.core.estimators import fit_on_one_core
from parcella.core.shards import Shards
from parcella.core.threads import by_spot

FITTED_SPOTS = 20_000
MEDOID_SPOTS = 2000
STARTS = 10
#: Added to the covariance's diagonal, as a share of the total variance.
RIDGE = 1e-6

Labeller = Callable[[Floats], Ints]


def _mixture(points: Floats, k: int, rng: np.random.Generator) -> Labeller:
    from sklearn.mixture import GaussianMixture

    points = points.astype(np.float64)
    mixture = GaussianMixture(
        k,
        covariance_type="tied",
        reg_covar=RIDGE * (points.var(axis=0).sum() or 1),
        n_init=STARTS,
        random_state=int(rng.integers(2**31)),
    )
    return fit_on_one_core(mixture, points).predict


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
