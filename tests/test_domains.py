import random
import subprocess
import sys
import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella import InputError, domains
from parcella.datasets import simulate

each_method = pytest.mark.parametrize("method", ["adaptive", "hast", "gcast"])


def assert_equal(one, other):
    pd.testing.assert_frame_equal(one.obs, other.obs)
    assert (one.X != other.X).nnz == 0
    for part in "obsm", "varm", "uns":
        assert set(getattr(one, part)) == set(getattr(other, part))
    for key in one.obsm:
        np.testing.assert_array_equal(one.obsm[key], other.obsm[key])
    assert set(one.uns.get("domain", ())) == set(other.uns.get("domain", ()))


@each_method
def test_a_run_finds_the_layers_repeats_itself_and_changes_nothing_else(layered, ari, method):
    before, states = layered.copy(), (torch.get_rng_state(), random.getstate())
    again = parcella.find_domains(layered, 4, method=method, copy=True)
    assert_equal(layered, before)
    parcella.find_domains(layered, 4, method=method)
    assert ari(layered) > 0.9
    pd.testing.assert_frame_equal(layered.obs, again.obs)
    assert layered.obs["domain"].value_counts(sort=False).is_monotonic_decreasing
    assert (layered.X != before.X).nnz == 0
    assert torch.get_rng_state().equal(states[0])
    assert random.getstate() == states[1]


@each_method
def test_other_numbers_reuse_a_stored_embedding(layered, tmp_path, monkeypatch, method):
    fresh = parcella.find_domains(layered, [3, 5], method=method, copy=True)
    parcella.find_domains(layered, 4, method=method)
    layered.write_h5ad(tmp_path / "result.h5ad")
    stored = anndata.read_h5ad(tmp_path / "result.h5ad")
    monkeypatch.setattr(domains, "joint_tissue", None)
    parcella.find_domains(stored, [3, 5], method=method)
    assert_equal(stored, fresh)
    assert stored.obsm["domain_alternatives"]["5"].nunique() == 5


@pytest.mark.parametrize("change", ["counts", "coordinates", "settings"])
def test_a_change_of_input_is_never_answered_from_the_stored_embedding(layered, change):
    parcella.find_domains(layered, 4)
    before = layered.obsm["X_domain"]
    layered.X.data[0] += change == "counts"
    layered.obsm["spatial"][0] += 300 * (change == "coordinates")
    method = parcella.Adaptive(smoothing=0.3) if change == "settings" else "adaptive"
    parcella.find_domains(layered, 4, method=method)
    assert not np.array_equal(before, layered.obsm["X_domain"])


@pytest.mark.parametrize("key", ["X_domain", "domain_features"])
def test_an_edited_embedding_is_computed_again(layered, key):
    fresh = parcella.find_domains(layered, 4, copy=True)
    edited = fresh.copy()
    edited.obsm[key] = edited.obsm[key][::-1].copy()
    parcella.find_domains(edited, 4)
    assert_equal(edited, fresh)


def test_a_method_of_ones_own_never_gets_the_embedding_of_another(layered):
    class Unsmoothed(parcella.Adaptive):
        def embed(self, tissue, *, seed, device):
            return parcella.Embedding(tissue.frames.split(tissue.features))

    parcella.find_domains(layered, 4)
    parcella.find_domains(layered, 4, method=Unsmoothed())
    np.testing.assert_array_equal(layered.obsm["X_domain"], layered.obsm["domain_features"])
    parcella.find_domains(layered, 4)
    assert (
        layered.obsm["X_domain"].shape != layered.obsm["domain_features"].shape
        or (layered.obsm["X_domain"] != layered.obsm["domain_features"]).any()
    )


@each_method
def test_empty_spots_repeated_coordinates_a_small_panel_and_3d_run(ari, method):
    adata = simulate(n_spots=600, n_genes=33, n_domains=3, effect=2)
    counts, points = adata.X.toarray(), adata.obsm["spatial"]
    counts[::10], counts[:, 0], points[1::7] = 0, 0, points[:-1:7]
    adata.X, adata.obsm["spatial"] = counts, np.column_stack([points, np.arange(600) % 2])
    parcella.find_domains(adata, 3, method=method)
    assert ari(adata) > 0.8


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(3, 30), st.integers(2, 6), st.integers(1, 3), st.integers(0, 999), st.data())
def test_any_tiny_study_gets_the_number_asked_for(n, n_genes, n_sections, seed, data):
    rng = np.random.default_rng(seed)
    adata = anndata.AnnData(rng.poisson(9, (n, n_genes)), obsm={"spatial": rng.random((n, 2))})
    adata.obs["section"] = (np.arange(n) % min(n_sections, n // 3)).astype(str)
    k = data.draw(st.integers(1, n))
    quick = [parcella.Adaptive(), parcella.HAST(epochs=2), parcella.GCAST(epochs=2, dec_epochs=2)]
    parcella.find_domains(adata, k, method=data.draw(st.sampled_from(quick)))
    assert adata.obs["domain"].nunique() == k
    assert adata.obs["domain_confidence"].between(0, 1).all()


@pytest.mark.parametrize("source", ["layer", "use_rep", "scaled"])
def test_other_sources_of_features(layered, ari, source):
    logged = np.log1p(layered.X.toarray())
    layered.layers["umi"], layered.obsm["X_log"] = layered.X, logged
    layered.X = logged - logged.mean(axis=0) if source == "scaled" else np.zeros_like(logged)
    options = {"layer": {"layer": "umi"}, "use_rep": {"use_rep": "X_log"}}.get(source, {})
    parcella.find_domains(layered, 4, **options)
    assert ari(layered) > 0.9


def test_order_and_orientation_do_not_matter(layered):
    other = layered[np.random.default_rng(0).permutation(500)].copy()
    other.obsm["spatial"] = other.obsm["spatial"] @ np.array([[0.6, 0.8], [0.8, -0.6]]) / 50
    for adata in layered, other:
        parcella.find_domains(adata, 4)
    assert (other.obs["domain"].loc[layered.obs_names] == layered.obs["domain"]).mean() > 0.99


def test_shallow_sequencing_of_one_half_draws_no_border(ari):
    adata = simulate(n_spots=2000, n_genes=200, n_domains=4)
    counts, x = adata.X.toarray().astype(int), adata.obsm["spatial"][:, 0]
    adata.X = np.random.default_rng(0).binomial(counts, np.where(x > np.median(x), 0.2, 1)[:, None])
    parcella.find_domains(adata, 4)
    assert ari(adata) > 0.9


def test_masked_spots_keep_their_rows_and_have_no_say(layered):
    layered.obs["keep"] = keep = np.arange(500) >= 60
    alone = parcella.find_domains(layered[keep], 4, copy=True).obs["domain"]
    parcella.find_domains(layered, [4, 3], mask="keep")
    assert layered.obs[["domain", "domain_confidence"]][~keep].isna().all(axis=None)
    assert (layered.obs["domain"][keep] == alone).all()
    assert (layered.obsm["domain_alternatives"]["3"][~keep] == 0).all()


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda a: a.obsm["spatial"].put(3, np.nan), {}, "NaN or infinite values for 1 of 500"),
        (lambda a: a.obsm.pop("spatial"), {}, "coordinates are missing"),
        (lambda a: a.obsm["spatial"].fill(2), {}, "at one point"),
        (lambda a: a.X.data.fill(0), {}, "no counts"),
        (lambda a: a.X.data.put(0, np.inf), {}, "NaN or infinite"),
        (lambda a: setattr(a, "X", np.ones(a.shape)), {}, "No gene varies"),
        (len, {"n_domains": 501}, "501 domains were asked for, but there are 500 spots"),
        (len, {"n_domains": 201}, "the limit is 200"),
        (len, {"n_domains": 2.5}, "whole number"),
        (len, {"n_domains": []}, "whole number"),
        (len, {"method": "graphst"}, "adaptive, hast, gcast"),
        (len, {"clusterer": "mclust"}, "consensus, mixture"),
        (len, {"layer": "umi"}, "no layer 'umi'"),
        (len, {"library_key": "slide"}, "no column 'slide'"),
        (len, {"mask": "annotation"}, "must be True"),
        (len, {"image": True}, "image was asked for"),
        (len, {"random_state": -1}, "random_state"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_result(layered, spoil, options, message):
    spoil(layered)
    with pytest.raises(InputError, match=message) as error:
        parcella.find_domains(layered, **options)
    assert "\n" not in str(error.value)
    assert "domain" not in layered.obs


@each_method
def test_no_array_of_spots_by_spots_is_made(method):
    adata = simulate(n_spots=20_000, n_genes=60, platform="cells", effect=3)
    tracemalloc.start()
    parcella.find_domains(adata, 6, method=method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < adata.n_obs**2 / 2


def test_the_default_imports_no_heavy_library():
    code = (
        "import sys, parcella\n"
        "parcella.find_domains(parcella.datasets.simulate(n_spots=200))\n"
        "print({'torch', 'numba', 'sklearn', 'scanpy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@each_method
def test_the_layers_of_a_real_cortex_are_found(shared_data, method):
    adata = parcella.read(shared_data / "dlpfc" / "151674.h5ad")
    truth = adata.obs.pop("annotation").dropna()
    parcella.find_domains(adata, 7, method=method)
    assert adjusted_rand_score(truth, adata.obs["domain"][truth.index]) > 0.55
