import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from scipy.spatial.distance import jensenshannon
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import parcella
from parcella.biology.cell_types.mixing import unmix
from parcella.biology.cell_types.profiles import Profiles
from parcella.core.matrix import Matrix


def test_unmixing_reaches_the_poisson_optimum():
    rng = np.random.default_rng(0)
    profiles = rng.dirichlet(np.ones(30), 4)
    counts = rng.poisson(rng.gamma(1, 100, (5, 4)) @ profiles)
    for row, found in zip(counts, unmix(counts, profiles, steps=60), strict=True):
        best = optimize.minimize(
            lambda w, row=row: w.sum() - row @ np.log(w @ profiles),
            np.ones(4),
            bounds=[(1e-6, None)] * 4,
        )
        np.testing.assert_allclose(found, best.x, atol=0.5)


def test_dispersion_is_one_for_counting_noise_and_more_for_bursts():
    rng = np.random.default_rng(0)
    rates = np.full((2000, 50), 5.0)
    rates[:, 0] = rng.gamma(1, 5, 2000)  # a variance of 5 + 25
    cells = Matrix.of(sparse.csr_array(rng.poisson(rates).astype(np.float32)))
    dispersion = Profiles.of_cells(cells, np.arange(2000) % 2).dispersion
    assert dispersion[0] == pytest.approx(6, rel=0.15)
    assert dispersion[1:].max() < 1.15


@pytest.mark.parametrize("n_genes", [120, 2400])
def test_shares_are_of_cells_whatever_their_size_and_the_genes_capture(make_world, n_genes):
    world = make_world(n_genes)
    before = world.spots.X.copy(), world.reference.copy()
    parcella.deconvolve(world.spots, world.reference)
    shares = world.spots.obsm["cell_types"]
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(shares.mean(), world.truth.mean(), atol=0.06)  # by RNA, 0.22 off
    assert world.divergence() < 0.02
    assert not world.spots.obs["cell_types_flagged"].any()
    assert world.spots.uns["cell_types"]["lookalikes"].empty
    assert (before[0] != world.spots.X).nnz == (world.reference.X != before[1].X).nnz == 0
    assert world.reference.obs.equals(before[1].obs)


def test_a_type_that_the_tissue_lacks_gets_next_to_nothing(make_world):
    world = make_world(absent=["Rare"], capture=1)
    parcella.deconvolve(world.spots, world.reference)
    assert world.spots.obsm["cell_types"]["Rare"].mean() < 0.05


def test_shallow_spots_borrow_only_where_their_neighbours_resemble_them(make_world):
    smooth, mosaic = make_world(depth=0.001, cells=50, side=40), make_world(cells=1, patchy=False)
    scattered = smooth.spots.copy()
    scattered.obsm["spatial"] = np.random.default_rng(0).permutation(scattered.obsm["spatial"])
    for adata in smooth.spots, scattered, mosaic.spots:
        parcella.deconvolve(adata, smooth.reference)
    assert smooth.divergence() < smooth.divergence(scattered) / 2
    assert smooth.spots.uns["cell_types"]["borrowed_counts"] >= 20
    assert mosaic.spots.uns["cell_types"]["borrowed_counts"] == 2
    assert (mosaic.spots.obs["cell_types_label"] == mosaic.truth.idxmax(axis=1)).all()


def test_an_empty_spot_takes_its_neighbours_mixture(world):
    world.spots.X = sparse.diags((np.arange(400) != 105).astype(np.float32)) @ world.spots.X
    parcella.deconvolve(world.spots, world.reference)
    shares = world.spots.obsm["cell_types"].to_numpy()
    np.testing.assert_allclose(shares[105], shares[[104, 106, 85, 125]].mean(axis=0), atol=0.15)


@pytest.mark.parametrize(("depth", "least"), [(1, 0.7), (0.02, 0.5)])
def test_spots_rich_in_a_missing_type_are_flagged(make_world, depth, least):
    world = make_world(depth=depth)
    parcella.deconvolve(world.spots, world.reference[world.reference.obs["cell_type"] != "Rare"])
    flagged, share = world.spots.obs["cell_types_flagged"], world.truth["Rare"]
    assert flagged[share > 0.6].mean() > least
    assert flagged[share == 0].mean() < 0.03
    assert "may lack a cell type" in world.spots.uns["cell_types"]["notes"][-1]


def test_types_that_cannot_be_told_apart_are_named(world):
    labels = world.reference.obs["cell_type"].astype(str)
    world.reference.obs["cell_type"] = labels.mask(np.arange(len(labels)) < 30, "Large too")
    parcella.deconvolve(world.spots, world.reference)
    record = world.spots.uns["cell_types"]
    assert record["lookalikes"].iloc[:, :2].to_numpy().tolist() == [["Large", "Large too"]]
    assert "Large and Large too" in " ".join(record["notes"])


@pytest.mark.parametrize(
    ("cells", "on_grid", "stated", "expected"),
    [
        (1, False, None, True),
        (1, True, None, False),
        (8, False, None, False),
        (1, True, True, True),
        (1, False, False, False),
    ],
)
def test_single_cells_are_pure_and_off_any_grid(make_world, cells, on_grid, stated, expected):
    world = make_world(cells=cells, depth=0.5)
    world.spots.obsm["spatial"] += (not on_grid) * np.random.default_rng(0).random((400, 2))
    parcella.deconvolve(world.spots, world.reference, single_cells=stated)
    assert world.spots.uns["cell_types"]["single_cells"] == expected
    if expected:
        assert (world.spots.obs["cell_types_label"] == world.truth.idxmax(axis=1)).all()
        assert world.spots.obs["cell_types_probability"].median() > 0.9


def test_streamed_counts_give_the_same_shares_and_the_result_can_be_saved(world, tmp_path):
    world.spots.write_h5ad(tmp_path / "spots.h5ad")
    streamed = parcella.read(tmp_path / "spots.h5ad", stream=True)
    for adata in streamed, world.spots:
        parcella.deconvolve(adata, world.reference)
    pd.testing.assert_frame_equal(streamed.obsm["cell_types"], world.spots.obsm["cell_types"])
    world.spots.write_h5ad(tmp_path / "result.h5ad")
    assert world.divergence(anndata.read_h5ad(tmp_path / "result.h5ad")) == world.divergence()


def test_genes_that_one_section_did_not_measure_are_not_taken_for_zeros(world, tmp_path):
    world.spots[:200].write_h5ad(tmp_path / "a.h5ad")
    world.spots[200:, np.arange(120) % 12 != 0].write_h5ad(tmp_path / "b.h5ad")
    study = parcella.read([tmp_path / "a.h5ad", tmp_path / "b.h5ad"], absent_genes="missing")
    parcella.deconvolve(study, world.reference)
    assert study.uns["cell_types"]["n_genes"] == 110
    assert world.divergence(study) < 0.02


# FlashDeconv reaches 0.147, 0.328 and 0.221, and least squares 0.071, 0.388 and 0.264.
@pytest.mark.parametrize(
    ("name", "most"), [("hypothalamus", 0.07), ("heart", 0.23), ("pancreas", 0.16)]
)
def test_public_mixtures(shared_data, name, most):
    spots = anndata.read_h5ad(shared_data / "references" / name / "spots.h5ad")
    truth = spots.obsm.pop("truth")
    parcella.deconvolve(spots, shared_data / "references" / name / "reference.h5ad")
    found = spots.obsm["cell_types"][truth.columns].to_numpy(float)
    assert np.mean(jensenshannon(truth, found, 2, axis=1) ** 2) < most


def test_public_cells_are_typed_as_well_as_by_logistic_regression(shared_data):
    folder = shared_data / "references" / "hypothalamus"
    cells, known = (anndata.read_h5ad(folder / f"{name}.h5ad") for name in ("cells", "reference"))
    truth, logged = cells.obs.pop("cell_type"), lambda x: (250 * normalize(x.X, "l1")).log1p()
    peer = LogisticRegression(max_iter=1000).fit(logged(known), known.obs["cell_type"])
    parcella.deconvolve(cells, known)
    right = (cells.obs["cell_types_label"].astype(str) == truth).mean()
    assert right >= peer.score(logged(cells), truth)
    assert cells.obs["cell_types_probability"].mean() == pytest.approx(right, abs=0.03)
