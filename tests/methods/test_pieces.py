"""Tile by tile, the networks give what they would give on the whole tissue at once."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from parcella import GCAST, HAST, Features, InputError
from parcella.core.shards import Shards
from parcella.core.tissue import Frame, Tissue
from parcella.graphs.diffusion import Diffusion
from parcella.graphs.neighbours import tissue_graph
from parcella.graphs.tiles import Tiling
from parcella.methods import pieces

UNSCALED = Features(balanced=False)


def scattered(sizes, steps, dimensions=2):
    """Sections that lie on top of each other."""
    rng, frames = np.random.default_rng(0), []
    for n, scale in zip(sizes, steps, strict=True):
        points, features = rng.random((n, dimensions)), rng.normal(size=(n, 5)).astype(np.float32)
        frames.append(Frame(features, points, Diffusion.over(tissue_graph(points), scale)))
    return Tissue(Shards(frames, sizes), {}, None, True)


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize(
    "untrained",
    [
        lambda size: HAST(features=UNSCALED, epochs=0, gene_view=False, batch_spots=size),
        lambda size: GCAST(features=UNSCALED, epochs=0, dec_epochs=0, batch_spots=size),
    ],
)
def test_tiles_leave_no_seams(untrained, dimensions):
    tissue = scattered([3000, 30, 1, 1500], [9, 2, 1, 1], dimensions)
    whole, tiled = (
        untrained(size).embed(tissue, seed=0, device="cpu").values.joined()[:, :3]
        for size in (5000, 50)
    )
    np.testing.assert_allclose(tiled, whole, atol=0.002 * whole.std())


@pytest.mark.parametrize(
    "method", [HAST(epochs=3, batch_spots=100), GCAST(epochs=2, dec_epochs=1, batch_spots=100)]
)
def test_no_graph_is_built_over_the_whole_tissue(method, monkeypatch):
    sizes, nearest = [], pieces.nearest
    monkeypatch.setattr(pieces, "nearest", lambda x, k: sizes.append(len(x)) or nearest(x, k))
    method.embed(scattered([12_800], [1]), seed=0, device="cpu")
    assert max(sizes) < 2500


def test_batches_that_are_built_anew_train_as_kept_ones_do(monkeypatch):
    tissue, method = scattered([400], [2]), HAST(epochs=10, batch_spots=100)
    kept = method.embed(tissue, seed=0, device="cpu").values.joined()
    monkeypatch.setattr(pieces, "KEPT_BATCHES", 1)
    np.testing.assert_array_equal(method.embed(tissue, seed=0, device="cpu").values.joined(), kept)


def test_a_batch_must_hold_a_spot_and_its_neighbours():
    with pytest.raises(InputError, match="batch_spots must be over 40, not 40"):
        GCAST(batch_spots=40)
    smallest = GCAST(batch_spots=41, epochs=3, dec_epochs=3)
    assert np.isfinite(
        smallest.embed(scattered([90], [2]), seed=0, device="cpu").values.joined()
    ).all()


@pytest.mark.parametrize("seed", range(5))
def test_each_spot_is_in_one_group_with_its_neighbours_around_it(seed):
    rng = np.random.default_rng(seed)
    points, sections = rng.random((2000, 2)), np.sort(rng.choice(6, 2000, p=[0.5] + [0.1] * 5))
    tiling = Tiling(points, sections, int(rng.integers(50, 600)))
    found = [tiling.surrounded(group, 3, [4] * 6) for group in tiling.groups]
    assert sorted(np.concatenate([own for own, _ in found])) == list(range(2000))
    apart = np.column_stack([points, 10 * sections])
    neighbours = KDTree(apart).query(apart, 5)[1]
    for own, rows in found:
        assert set(neighbours[own].ravel()) <= set(rows)
        assert set(sections[rows]) == set(sections[own])
