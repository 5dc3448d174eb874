"""Joining sections removes batch effects, and never tissue."""

import logging

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella.datasets import Section, simulate, simulate_cohort
from parcella.graphs.scales import known_steps, platforms
from parcella.integration.batch_effects import BatchEffects

LAYERS = np.array([f"Layer {n}" for n in "1234"])


def cohort(sections, **design):
    design = {"n_genes": 200, "n_domains": 4, "effect": 1.5, "donor_effect": 0} | design
    return simulate_cohort(sections, **design)


def scattered(adata, rng):
    """Each section turned, mirrored and moved by itself."""
    moved = adata.copy()
    for rows in moved.obs.groupby("section", observed=True).indices.values():
        turn = np.linalg.qr(rng.normal(size=(2, 2))).Q
        moved.obsm["spatial"][rows] = moved.obsm["spatial"][rows] @ turn + rng.normal(0, 2e4, 2)
    return moved


@pytest.mark.parametrize("seed", range(18))
def test_any_make_up_batch_effect_and_layout_gives_the_true_domains(ari, seed):
    rng = np.random.default_rng(seed)
    lacking = [rng.permutation(LAYERS)[: rng.integers(3)] for _ in range(rng.integers(1, 4))]
    sections = [Section(500), *(Section(400, missing=list(gone)) for gone in lacking)]
    adata = cohort(sections, batch_effect=[0, 0.25, 0.5][seed % 3], random_state=seed)
    moved = scattered(adata, rng)
    for each in adata, moved:
        parcella.find_domains(each, 4)
    assert ari(adata) > 0.9
    assert (adata.obs["domain"] == moved.obs["domain"]).mean() > 0.995


@pytest.mark.parametrize("batch_effect", [0, 0.4])
def test_a_lesion_in_some_sections_is_a_domain_of_theirs_alone(batch_effect):
    adata = cohort([Section(500)] * 4, batch_effect=batch_effect)
    counts, x = adata.X.toarray(), adata.obsm["spatial"][:, 0]
    lesion = (np.arange(2000) >= 1000) & (x > np.quantile(x, 0.6))
    counts[np.ix_(lesion, counts.sum(0).argsort()[-90::3])] *= 4
    adata.X = counts
    parcella.find_domains(adata, 8)
    inside = pd.Series(lesion).groupby(adata.obs["domain"].to_numpy()).transform("mean") > 0.5
    assert (inside == lesion).mean() > 0.98


@pytest.mark.parametrize("use_rep", [None, "X_log"])
def test_cores_of_one_tissue_each_keep_their_differences(ari, use_rep):
    rng, core = np.random.default_rng(1), np.repeat(np.arange(9), 150)
    counts = rng.poisson(rng.lognormal(0, 0.7, (3, 100))[core % 3])
    obs = {"section": core.astype(str), "annotation": core % 3}
    obsm = {"spatial": rng.random((len(core), 2)), "X_log": np.log1p(counts)}
    adata = anndata.AnnData(counts.astype(np.float32), obs=obs, obsm=obsm)
    parcella.find_domains(adata, use_rep=use_rep)
    assert ari(adata) > 0.99
    assert (adata.uns["domain"]["batches"]["removed"] == 0).all()


def test_unrelated_tissues_share_no_domain():
    parts = {
        str(seed): simulate(n_spots=500, n_genes=150, n_domains=3, effect=1.5, random_state=seed)
        for seed in (0, 1)
    }
    adata = anndata.concat(parts, label="section", index_unique="-")
    parcella.find_domains(adata, 6)
    assert (parcella.biology.prevalence(adata)["status"] == "private").all()


def test_a_batch_effect_in_ready_features_is_removed(ari):
    adata = cohort([Section(600), Section(500, missing=["Layer 1"])], batch_effect=0.4)
    counts = adata.X.toarray()
    adata.obsm["X_pca"] = PCA(40, random_state=0).fit_transform(
        np.log1p(counts / counts.sum(1, keepdims=True) * 1e3)
    )
    assert ari(parcella.find_domains(adata, 4, use_rep="X_pca", copy=True)) > 0.9
    assert ari(parcella.find_domains(adata, 4, use_rep="X_pca", integrate=False, copy=True)) < 0.7


def test_sections_of_one_batch_are_never_corrected_against_each_other(ari, caplog):
    adata = cohort([Section(400)] * 3, batch_effect=0.5)
    adata.obs["slide"], adata.obs["batch"] = np.repeat(list("aab"), 400), "all"
    with caplog.at_level(logging.INFO, "parcella"):
        parcella.find_domains(adata, 4, batch_key="slide")
    assert list(adata.uns["domain"]["batches"]["spots"]) == [800, 400]
    assert "'slide' gives 2 batches" in caplog.text
    assert adjusted_rand_score(adata.obs["section"][:800], adata.obs["domain"][:800]) > 0.15
    uncorrected = parcella.find_domains(adata, 4, integrate=False, copy=True)
    assert ari(parcella.find_domains(adata, 4, copy=True)) > 0.9  # a column's name is no evidence
    adata.uns["sheet_columns"] = ["batch"]
    parcella.find_domains(adata, 4)
    assert adata.uns["domain"]["one_slide"]
    np.testing.assert_array_equal(adata.obsm["X_domain"], uncorrected.obsm["X_domain"])
    adata.obs["slide"] = adata.obs["slide"].astype(object).where(adata.obs["section"] != "S2")
    with pytest.raises(parcella.InputError, match=r"no batch for 400 spots.*'S2'"):
        parcella.find_domains(adata, 4, batch_key="slide")


@pytest.mark.parametrize(("on_axes", "share"), [(0, 1), (1.0, 0.65), (1.65, 0.05), (1.7, 0)])
def test_a_difference_is_technical_as_far_as_it_leaves_the_tissues_axes(on_axes, share):
    axes, difference = np.eye(400)[:, :2], np.full((1, 400), 398**-0.5)
    difference[0, :2] = on_axes, 0
    effects = BatchEffects.of(difference, np.zeros(1), axes, np.ones(400))
    assert effects.shares[0] == pytest.approx(share, abs=0.005)
    assert BatchEffects.of(difference, np.full(1, 1 / 398), axes, np.ones(400)).variances[0] < 1e-9


def test_frames_share_a_scale_unless_their_depths_or_packings_lie_apart():
    traits = np.array([[100, 1], [290, 1], [840, 1.2], [2600, 1], [100, 1.55]])
    assert list(pd.factorize(platforms(traits))[0]) == [0, 0, 0, 1, 2]
    table = np.array([[100, 1, 7], [100, 2, 15]])
    found = [known_steps(table, *own) for own in [(500, 1), (550, 1), (100, 1.35), (100, 1.8)]]
    assert found == [7, None, 7, 15]


def public(folder, *names):
    parts = {name: anndata.read_h5ad(folder / f"{name}.h5ad") for name in names}
    return anndata.concat(parts, label="section", index_unique="-")


def scored(adata):
    truth = adata.obs.pop("annotation").dropna()
    parcella.find_domains(adata, truth.nunique())
    return adjusted_rand_score(truth, adata.obs["domain"][truth.index])


@pytest.mark.parametrize(
    ("layers", "spread", "least"), [("WM", 0, 0.63), ("4|5|6|WM", 0.4, 0.56), (".", 0.4, 0.53)]
)
def test_a_real_section_beside_a_thinned_part_of_its_neighbour(shared_data, layers, spread, least):
    adata = public(shared_data / "dlpfc", "151673", "151674")
    second, rng = (adata.obs["section"] == "151674").to_numpy(), np.random.default_rng(0)
    counts = adata.X.toarray().astype(int)
    rates = np.exp(rng.normal(-spread, spread, adata.n_vars)).clip(max=1)
    counts[second] = rng.binomial(counts[second], rates)
    adata.X = sparse.csr_matrix(counts)
    assert (
        scored(adata[~second | adata.obs["annotation"].astype(str).str.contains(layers)].copy())
        > least
    )


def test_real_patients_keep_their_shares_of_cancer(shared_data):
    adata = parcella.read([shared_data / "her2st" / f"{name}1.h5ad" for name in "ABEH"])
    cancer = adata.obs.pop("annotation").dropna().astype(str).str.contains("cancer")
    parcella.find_domains(adata, 6)
    obs = adata.obs.loc[cancer.index]
    called = cancer.groupby(obs["domain"], observed=True).transform("mean") > 0.5
    errors = (called.astype(float) - cancer).groupby(obs["section"], observed=True).mean()
    assert errors.abs().mean() <= 0.15
    assert adjusted_rand_score(obs["section"], obs["domain"]) < 0.5
    assert obs["domain_scale"].nunique() == 1


@pytest.mark.parametrize(("lacked", "filled"), [(150, True), (30, False)])
def test_zeros_that_a_join_filled_in_shape_no_domain(ari, lacked, filled):
    adata = cohort([Section(400)] * 2, n_genes=600, batch_effect=0)
    counts = adata.X.toarray()
    counts[:400, :lacked], counts[400:, -lacked:] = 0, 0
    adata.X = counts
    parcella.find_domains(adata, 4)
    assert ("not measured there" in str(adata.uns["domain"]["inferred"])) == filled
    assert adata.varm["domain_loadings"][:lacked].any() != filled
    assert ari(adata) > 0.9


@pytest.mark.parametrize("seed", range(2, 6))
def test_a_batch_that_inflates_one_gene_above_all_others_is_corrected(ari, seed):
    adata = simulate(n_spots=500, n_genes=120, n_domains=4, effect=1.5, random_state=seed)
    right = adata.obsm["spatial"][:, 0] > np.median(adata.obsm["spatial"][:, 0])
    counts = adata.X.toarray()
    counts[right] = np.rint(counts[right] * np.random.default_rng(seed).lognormal(0, 0.8, 120))
    adata.X, adata.obs["section"] = counts, right.astype(str)
    parcella.find_domains(adata, 4)
    assert ari(adata) > 0.9


def test_the_chosen_domains_of_two_patients_are_more_than_the_patients(shared_data):
    adata = parcella.read(shared_data / "unlabelled" / "her2_series")
    parcella.find_domains(adata)
    shares = pd.crosstab(adata.obs["section"].str[0], adata.obs["domain"], normalize="index")
    assert ((shares > 0.1).sum(axis=1) >= 2).all()
