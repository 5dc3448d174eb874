"""The transform follows the kind of values, and no gene dominates a depth."""

import anndata
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella.features.census import gene_weights


def intensities(zeros):
    rng, points = np.random.default_rng(0), np.random.default_rng(1).random((900, 2))
    region = (points[:, 0] * 3).astype(int)
    values = np.exp(rng.normal(3, 1, 30) + rng.normal(0, 0.6, (3, 30))[region])
    values *= rng.lognormal(0, 0.5, values.shape) * (rng.random(values.shape) >= zeros)
    obs = {"annotation": region}
    return anndata.AnnData(values.astype(np.float32), obs=obs, obsm={"spatial": points})


@pytest.mark.parametrize(("zeros", "transform"), [(0, "log"), (0.08, "log"), (0.12, "residuals")])
def test_values_that_are_rarely_zero_are_logged_and_a_model_does_the_same(ari, zeros, transform):
    adata = intensities(zeros)
    parcella.find_domains(adata, 2)
    model = parcella.fit(adata, 3)  # from the stored embedding
    assert ari(adata) > 0.85
    assert model.features.transform == transform
    assert ("from logarithms" in str(adata.uns["domain"].get("inferred"))) == (transform == "log")
    predicted = model.predict(intensities(zeros), copy=True).obs["domain"]
    assert adjusted_rand_score(adata.obs["domain"], predicted) > 0.9


def test_a_transform_that_was_asked_for_is_kept():
    method = parcella.Adaptive(features=parcella.Features(transform="residuals"))
    assert parcella.fit(intensities(0), 3, method=method).features.transform == "residuals"


def test_only_genes_above_the_largest_share_count_less():
    shares, settings = np.array([0, 0.019, 0.04, 0.8]), parcella.Features(transform="residuals")
    np.testing.assert_allclose(gene_weights(shares, settings), [1, 1, 0.5, 0.025])
    stored = parcella.Features.from_record({"transform": "residuals"})
    assert (gene_weights(shares, stored) == 1).all()


def test_a_model_gives_its_own_section_the_features_that_it_had(layered):
    counts = layered.X.toarray()
    counts[:, 0] = np.random.default_rng(0).negative_binomial(2, 0.002, len(counts))
    layered.X = counts
    again = parcella.fit(layered, 4).predict(layered, copy=True)
    own, placed = (each.obsm["domain_features"].ravel() for each in (layered, again))
    assert np.corrcoef(own, placed)[0, 1] > 0.99


@pytest.mark.parametrize("use_rep", [None, "cell_type"])
def test_cell_types_find_the_spleens_regions_better_than_their_rooted_shares(shared_data, use_rep):
    adata = anndata.read_h5ad(next((shared_data / "spleen_cell_types").glob("*.h5ad")))
    truth = adata.obs.pop("annotation").dropna()
    parcella.find_domains(adata, 4, use_rep=use_rep)
    assert "single label" in str(adata.uns["domain"]["inferred"])
    assert adjusted_rand_score(truth, adata.obs["domain"][truth.index]) > 0.57


@pytest.mark.parametrize(("second_values", "labels"), [(0, True), (1, False)])
def test_one_spot_with_two_values_shows_that_they_are_counts(second_values, labels):
    rng = np.random.default_rng(0)
    values = np.eye(6, dtype=np.float32)[rng.integers(1, 6, 300)]
    values[0, 0] = second_values
    adata = anndata.AnnData(values, obsm={"spatial": rng.random((300, 2))})
    assert parcella.fit(adata, 2).features.balanced != labels
