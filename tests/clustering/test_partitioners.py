import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from parcella.clustering.partitioners import partition
from parcella.core.shards import Shards


def mixture(points, k):
    return partition(Shards.of([points.astype(np.float32)]), k, "mixture", seed=0)


@pytest.mark.parametrize("seed", range(3))
def test_the_mixture_spends_no_component_on_outliers(seed):
    """A graph network drags a wild spot's neighbours out with it, each by its own share."""
    rng = np.random.default_rng(seed)
    points, truth = make_blobs(2000, 8, centers=4, center_box=(-6, 6), random_state=seed)
    for first in 0, 12, 24:
        points[first : first + 12] += np.outer(rng.uniform(0.5, 1, 12), rng.normal(0, 100, 8))
    assert adjusted_rand_score(truth[36:], mixture(points, 4)[36:]) > 0.99


def test_the_mixture_keeps_a_small_domain_whose_spots_are_alike():
    points, truth = make_blobs([1000, 1000, 25], 8, random_state=0)
    assert adjusted_rand_score(truth, mixture(points + 1000, 3)) == 1


@pytest.mark.parametrize("n", [2, 11, 50])
def test_the_mixture_parts_as_few_spots_as_domains(n):
    assert len(set(mixture(np.random.default_rng(0).normal(size=(n, 3)), n))) == n
