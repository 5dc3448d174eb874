import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella.clustering.number import adjusted_rand
from parcella.clustering.partitioners import PARTITIONERS, partition
from parcella.clustering.vote import vote
from parcella.core.shards import Shards
from parcella.core.tissue import Frame
from parcella.datasets import simulate


@pytest.mark.parametrize("clusterer", PARTITIONERS)
@pytest.mark.parametrize("k", [2, 5, 9])
def test_each_clusterer_gives_the_number_asked_for_and_repeats_itself(clusterer, k):
    points, truth = make_blobs(300, 6, centers=5, random_state=0)
    points = Shards.of([points.astype(np.float32)])
    labels = partition(points, k, clusterer, seed=0)
    assert len(set(labels)) == k
    assert (labels == partition(points, k, clusterer, seed=0)).all()
    assert (adjusted_rand_score(truth, labels) == 1) == (k == 5)


@pytest.mark.parametrize("seed", range(5))
def test_the_adjusted_rand_index_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    one = rng.integers(seed + 1, size=200)
    other = np.where(rng.random(200) < 0.6, one, rng.integers(4, size=200))
    assert adjusted_rand(one, other) == pytest.approx(adjusted_rand_score(one, other))


def test_the_vote_matches_its_dense_definition():
    rng = np.random.default_rng(0)
    points, labels = rng.random((200, 2)), rng.integers(3, size=200)
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    voters = distances.argsort(axis=1).argsort(axis=1) < 10
    ballots = (voters / distances) @ np.eye(3)[labels]
    ballots[np.arange(200), labels] += 1.001 / np.quantile(distances[voters], 0.05)
    frames = Shards([Frame(None, points, None)], [200])
    np.testing.assert_array_equal(vote(labels, frames, 10), ballots.argmax(axis=1))


def test_the_vote_never_removes_a_domain(layered):
    labels = (np.arange(500) == 250).astype(int)
    frames = Shards([Frame(None, layered.obsm["spatial"], None)], [500])
    np.testing.assert_array_equal(vote(labels, frames, 20), labels)


@pytest.mark.parametrize("n_domains", [2, 4, 7])
def test_the_number_of_domains_is_chosen_with_its_evidence(ari, n_domains):
    adata = simulate(n_spots=1500, n_genes=200, n_domains=n_domains, effect=1.5)
    parcella.find_domains(adata)
    evidence = adata.uns["domain"]["evidence"].set_index("n_domains")
    assert evidence["score"].idxmax() == adata.obs["domain"].nunique() == n_domains
    assert ari(adata) > 0.95
    given = parcella.find_domains(adata, n_domains, copy=True)
    assert (given.obs["domain"] == adata.obs["domain"]).all()


@pytest.mark.parametrize("use_rep", [None, "proportions"])
@pytest.mark.parametrize("seed", range(3))
def test_shuffled_tissue_has_one_domain_and_supports_no_other_number(
    layered, caplog, seed, use_rep
):
    layered.obsm["spatial"] = np.random.default_rng(seed).permutation(layered.obsm["spatial"])
    parcella.find_domains(layered, use_rep=use_rep)
    assert layered.obs["domain"].nunique() == 1
    parcella.find_domains(layered, 4, use_rep=use_rep)
    assert not layered.uns["domain"]["supported"]
    assert (layered.obs["domain_confidence"] == 0).all()
    assert "not supported by the data" in caplog.text


@pytest.mark.parametrize("structure", ["thin_layer", "niche"])
@pytest.mark.parametrize(("platform", "effect"), [("spots", 1.5), ("cells", 2.5)])
@pytest.mark.parametrize("seed", range(2))
def test_thin_and_small_structures_survive(structure, platform, effect, seed):
    design = {"platform": platform, "effect": effect, "random_state": seed, structure: True}
    adata = simulate(n_genes=300, **design)
    parcella.find_domains(adata, 6)
    table = pd.crosstab(adata.obs["annotation"], adata.obs["domain"])
    small = table.loc[table.sum(axis=1).idxmin()]
    assert (2 * small / (small.sum() + table.sum())).max() >= 0.8


@pytest.mark.parametrize("options", [{}, {"method": "hast"}, {"clusterer": "kmeans"}])
def test_confidence_is_lower_where_the_label_is_wrong(options):
    adata = simulate(n_spots=1500, n_genes=200, n_domains=4, platform="cells")
    parcella.find_domains(adata, 4, **options)
    obs = adata.obs
    meaning = pd.crosstab(obs["domain"], obs["annotation"]).idxmax(axis=1)
    right = obs["domain"].astype(str).map(dict(meaning)) == obs["annotation"].astype(str)
    assert obs["domain_confidence"].between(0, 1).all()
    assert obs["domain_confidence"][~right].mean() < 0.75 * obs["domain_confidence"][right].mean()


@pytest.mark.parametrize("seed", range(3))
def test_the_marrows_background_has_the_lowest_confidence(shared_data, seed):
    adata = anndata.read_h5ad(shared_data / "unlabelled" / "xenium_marrow.h5ad")
    parcella.find_domains(adata, 6, random_state=seed)
    background, *others = adata.obs.groupby("domain", observed=True)["domain_confidence"].mean()
    assert background < 0.5 * min(others)  # it is the largest domain, and so the first


def test_small_shuffled_sections_show_no_pattern(shared_data):
    adata = anndata.read_h5ad(shared_data / "heart_fetal" / "section3.h5ad")
    points = np.asarray(adata.obsm["spatial"])
    for seed in range(12):
        adata.obsm["spatial"] = np.random.default_rng(seed).permutation(points)
        parcella.find_domains(adata)
        assert adata.obs["domain"].nunique() == 1
