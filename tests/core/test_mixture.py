import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from parcella.core.kmeans import closeness, kmeans, one_hot
from parcella.core.mixture import best_mixture, fit, posteriors


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
def test_the_mixture_follows_scikit_learns_tied_model_from_the_same_start(seed):
    points, _ = make_blobs(400, 4, centers=3, cluster_std=4, random_state=seed)
    memberships = one_hot(np.argsort(np.argsort(points[:, 0]))[None] * 3 // 400, 3).astype(float)
    start, _ = fit(points, memberships, rounds=1)
    theirs = GaussianMixture(
        3,
        covariance_type="tied",
        weights_init=start.shares[0],
        means_init=start.means[0],
        precisions_init=start.precision[0],
        max_iter=20,
        tol=0,
    ).fit(points)
    ours, likelihood = fit(points, memberships, rounds=21)
    np.testing.assert_allclose(ours.means[0], theirs.means_, atol=1e-3)
    np.testing.assert_allclose(ours.precision[0], theirs.precisions_, atol=1e-4)
    np.testing.assert_allclose(likelihood[0], theirs.score(points), atol=1e-4)
    found = posteriors(ours.scores(points))[0][0].T
    np.testing.assert_allclose(found, theirs.predict_proba(points), atol=1e-3)


def test_a_stack_of_problems_is_solved_one_by_one():
    problems = [make_blobs(300, 5, centers=4, random_state=seed) for seed in range(3)]
    stack = np.stack([points for points, _ in problems])
    mixtures = best_mixture(stack, 4, np.random.default_rng(0), starts=3, rounds=10, ridge=0)
    for index, (points, truth) in enumerate(problems):
        assert adjusted_rand_score(truth, mixtures[index].scores(points)[0].argmax(0)) > 0.98


def test_kmeans_is_as_tight_as_scikit_learns():
    points, _ = make_blobs(600, 3, centers=6, cluster_std=2, random_state=0)
    centres = kmeans(points, 6, np.random.default_rng(0))
    error = np.square(points - centres[closeness(centres, points).argmax(0)]).sum()
    assert error < 1.002 * KMeans(6, n_init=10, random_state=0).fit(points).inertia_
