import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from parcella.graphs import diffusion
from parcella.graphs.diffusion import Diffusion, choose_steps
from parcella.graphs.hypergraphs import fuse, fusion_weights, incidence
from parcella.graphs.neighbours import links, nearest, tissue_graph
from parcella.graphs.similarity import most_similar
from parcella.graphs.tiles import batches

GRID = np.stack(np.meshgrid(np.arange(30.0), np.arange(30.0)), axis=-1).reshape(-1, 2)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 40), st.integers(1, 8), st.sampled_from([2, 3]), st.integers(0, 99))
def test_neighbours_are_the_nearest_others_of_the_same_section(n, k, dimensions, seed):
    rng = np.random.default_rng(seed)
    points, sections = rng.integers(3, size=(n, dimensions)) * 1.0, rng.integers(3, size=n)
    graph, distances = nearest(points, k, sections), cdist(points, points)
    for spot in range(n):
        others = (sections == sections[spot]) & (np.arange(n) != spot)
        row = slice(*graph.indptr[spot : spot + 2])
        assert others[graph.indices[row]].all()
        np.testing.assert_allclose(graph.data[row], np.sort(distances[spot, others])[:k], 1e-6)


def test_a_square_grid_keeps_its_graph_when_turned():
    turn = np.array([[np.cos(1), -np.sin(1)], [np.sin(1), np.cos(1)]])
    graph = tissue_graph(GRID)
    assert (graph != tissue_graph(GRID @ turn * 7)).nnz == 0
    assert np.median(graph.sum(axis=1)) == 8


def test_most_similar_matches_the_dense_cosine_and_skips_empty_rows():
    values = np.random.default_rng(0).normal(size=(300, 6))
    distances = cdist(values, values, "cosine")
    values[:10], distances[:, :10] = 0, np.inf
    found = most_similar(values, 3, [np.arange(300)]).toarray()
    assert not found[:10].any()
    expected = np.sort(distances[10:].argsort(axis=1)[:, 1:4])
    np.testing.assert_array_equal(found[10:].nonzero()[1].reshape(-1, 3), expected)


def test_fusion_reaches_the_fixed_point_of_the_dense_iteration():
    rng = np.random.default_rng(0)
    points = rng.random((60, 2))
    views = [incidence(links(nearest(points + rng.normal(0, s, (60, 2)), 3))) for s in (0, 0.05, 1)]
    dense, weights = np.array([view.toarray() for view in views]), np.ones(3)
    for _ in range(500):
        expected = np.tensordot(weights, dense, 1) / weights.sum()
        weights = 1 / np.linalg.norm(expected - dense, axis=(1, 2))
    shares = fusion_weights(views)
    fused = fuse(views, shares)
    np.testing.assert_allclose(fused.toarray(), expected, atol=1e-5)
    np.testing.assert_allclose(shares, weights / weights.sum(), atol=1e-5)
    assert shares.argmin() == 2


def test_fusion_stops_when_it_reaches_one_view():
    same, other = (
        incidence(links(nearest(GRID[order], 3))) for order in (slice(900), GRID[:, 0].argsort())
    )
    shares = fusion_weights([same, same, other])
    fused = fuse([same, same, other], shares)
    np.testing.assert_allclose(shares, [0.5, 0.5, 0])
    assert abs(fused - same).max() == 0


@pytest.mark.parametrize("steps", [0, 0.7, 1, 4, 8.4, 200])
@pytest.mark.parametrize("cached", [10, 1000])
def test_diffusion_matches_the_dense_power(monkeypatch, steps, cached):
    monkeypatch.setattr(diffusion, "CACHED_SPOTS", cached)
    monkeypatch.setattr(diffusion, "BLOCK_SPOTS", 250)
    rng = np.random.default_rng(0)
    graph, values = tissue_graph(rng.random((900, 2))), rng.normal(size=(900, 2))
    n = int(np.ceil(steps))
    rate = steps / max(n, 1) / 2
    lazy = (1 - rate) * np.eye(900) + rate * graph.toarray() / graph.sum(axis=1)[:, None]
    expected = np.linalg.matrix_power(lazy, n) @ values
    found = Diffusion.over(graph, steps)
    np.testing.assert_allclose(smoothed := found.smooth(values), expected, atol=5e-4)
    assert (found.graph != graph).nnz == 0
    np.testing.assert_array_equal(found.smooth(values), smoothed)
    assert (found.order is None) == (cached == 1000)


@pytest.mark.parametrize("noise", [0.5, 1, 3])
def test_the_chosen_scale_is_close_to_the_one_that_best_recovers_the_signal(noise):
    rng, graph = np.random.default_rng(0), tissue_graph(GRID)
    signal = np.sin(GRID @ rng.normal(0, 0.3, (2, 20)))
    noisy = signal + rng.normal(0, noise, signal.shape)

    def error(steps):
        return np.square(Diffusion.over(graph, steps).smooth(noisy) - signal).mean()

    assert error(choose_steps(graph, noisy)) < 1.1 * min(map(error, range(40)))


def test_batches_hold_every_spot_once_in_compact_pieces():
    parts = batches(GRID, np.zeros(900, int), 300, pieces=4)
    np.testing.assert_array_equal(np.sort(np.concatenate(parts)), np.arange(900))
    assert max(map(len, parts)) < 400
    graph = tissue_graph(GRID)
    assert sum(graph[rows][:, rows].nnz for rows in parts) > 0.8 * graph.nnz


@pytest.mark.parametrize("height", [1, 3**0.5 / 2])
def test_the_graph_of_a_ragged_grid_is_the_same_however_it_is_turned(height):
    rng = np.random.default_rng(0)
    row, column = np.nonzero(rng.random((25, 25)) < 0.7)
    points = np.column_stack([column + (height < 1) * row / 2, row * height])
    turned = points @ np.linalg.qr(rng.normal(size=(2, 2))).Q * 3.7 + 11.3
    assert (tissue_graph(points) != tissue_graph(turned)).nnz == 0
