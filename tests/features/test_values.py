import numpy as np
import pytest
import scanpy as sc
from anndata import AnnData, read_h5ad
from scipy import sparse

import parcella
from parcella.adapters import inputs
from parcella.adapters.counts import gene_counts
from parcella.adapters.stored import Stored
from parcella.core.errors import InputError


@pytest.mark.parametrize("total", [None, 1e4, 1e6])
@pytest.mark.parametrize("base", ["not logged", None, 2, 10])
def test_counts_come_back_from_what_scanpy_made_of_them(layered, total, base):
    counts = layered.X.toarray()
    adata = AnnData(sparse.csr_matrix(layered.X))
    sc.pp.normalize_total(adata, target_sum=total)
    if base != "not logged":
        sc.pp.log1p(adata, base=base)
    np.testing.assert_array_equal(inputs.counts(adata).read().toarray(), counts)


def test_logged_counts_that_were_never_normalised_come_back(layered):
    adata = AnnData(np.log1p(layered.X.toarray()))
    np.testing.assert_array_equal(inputs.counts(adata).read().toarray(), layered.X.toarray())


def shares(counts):
    return counts / counts.sum(axis=1, keepdims=True)


def analysed(values, stated=None, **uns):
    return gene_counts(AnnData(np.float32(values), uns=uns), None, stated).read().toarray()


FORMS = {
    "counts": lambda x: x,
    "normalised": lambda x: 1e4 * shares(x),
    "logged": lambda x: np.log1p(1e4 * shares(x)),
    "logged alone": np.log1p,
    "log-CPM": lambda x: np.log2(1e6 * shares(x) + 0.25),
    "voom": lambda x: np.log2(1e6 * (x + 0.5) / (x.sum(axis=1, keepdims=True) + 1)),
    "large pseudocount": lambda x: np.log10(1e4 * shares(x) + 5),
}


@pytest.mark.parametrize("factor", [1, 0.037, 25])
@pytest.mark.parametrize("form", FORMS)
def test_counts_come_back_from_any_form_times_any_constant(layered, form, factor):
    counts = layered.X.toarray().astype(float)
    some = slice(None, None, 2)  # as after choosing variable genes, so that totals prove nothing
    np.testing.assert_array_equal(analysed(factor * FORMS[form](counts)[:, some]), counts[:, some])


@pytest.mark.parametrize("name", ["dlpfc/151510", "starmap_mpfc/BZ5", "pancreas_pdac/A"])
def test_all_forms_of_real_counts_agree(shared_data, name):
    counts = sparse.csr_array(read_h5ad(shared_data / f"{name}.h5ad").X)[:150].toarray()
    counts = counts[:, counts.any(axis=0)][:, :2000].astype(float)
    for form in FORMS.values():
        assert (analysed(0.3 * form(counts)) == counts).all(axis=1).mean() > 0.97


@pytest.mark.parametrize("seed", range(10))
def test_values_that_were_never_logged_are_only_rescaled(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(10, 400), rng.integers(3, 60)
    bright = rng.lognormal(rng.normal(0, 1, shape[1]), rng.uniform(0.1, 1), shape)
    for values in (
        bright,
        np.minimum(bright / np.quantile(bright, 0.9, axis=0), 1),
        bright / bright.max(axis=1, keepdims=True),
        shares(bright),
        rng.poisson(bright) * rng.uniform(0.75, 1.25, shape),
        np.maximum(rng.poisson(bright) - rng.random(shape), 0),
    ):
        found = analysed(values)
        np.testing.assert_allclose(found / found.sum(), values / values.sum(), rtol=1e-4)
        np.testing.assert_allclose(analysed(values * rng.lognormal(0, 4)), found, rtol=1e-3)


@pytest.mark.parametrize("decimals", [2, 6])
def test_corrected_counts_are_worth_about_the_counts_they_came_from(decimals):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.4, (500, 80))
    corrected = (counts * rng.uniform(0.75, 1.25, counts.shape)).round(decimals)
    assert analysed(100 * corrected).sum() == pytest.approx(counts.sum(), rel=0.1)


@pytest.mark.parametrize(
    ("log", "stated", "uns"),
    [
        (lambda x: np.log1p(1e4 * shares(x)), None, {}),
        (lambda x: 7 * np.log2(1e4 * shares(x) + 1), None, {}),
        (np.log1p, None, {"log1p": {"base": None}}),
        (np.log1p, "log1p", {}),
        (lambda x: np.log10(x + 1), "log10", {}),
    ],
)
def test_logged_intensities_are_undone_on_evidence_or_when_stated(log, stated, uns):
    values = np.random.default_rng(0).lognormal(4, 1, (200, 20))
    found = analysed(log(values), stated, **uns)
    np.testing.assert_allclose(shares(found), shares(values), rtol=2e-3)


def test_a_stale_note_of_a_logarithm_does_not_outweigh_the_values(layered):
    counts = layered.X.toarray()
    np.testing.assert_array_equal(analysed(counts / 100, log1p={"base": None}), counts)


def test_what_is_stated_holds_for_the_domains_and_the_analyses(layered):
    layered.X = np.log1p(layered.X.toarray())
    parcella.find_domains(layered, 4)
    assert "are logarithms" in layered.uns["domain"]["inferred"][0]
    parcella.find_domains(layered, 4, values="counts")
    np.testing.assert_allclose(
        shares(Stored(layered).counts().read().toarray()), shares(layered.X), rtol=1e-5
    )
    parcella.find_domains(layered, 4, values="scaled")
    assert "domain_loadings" not in layered.varm


@pytest.mark.parametrize(
    ("change", "stated", "message"),
    [(-1, "counts", "negative"), (1000, "log1p", "too large"), (1, "logs", "one of counts")],
)
def test_a_statement_that_cannot_be_true_is_refused(layered, change, stated, message):
    with pytest.raises(InputError, match=message):
        analysed(change * layered.X.toarray(), stated)


def test_a_constant_changes_neither_domains_nor_markers(layered):
    layered.X = layered.X.toarray() * np.random.default_rng(0).lognormal(0, 0.2, layered.shape)
    other = layered.copy()
    other.X = other.X / 300
    for adata in layered, other:
        parcella.find_domains(adata, 4)
    assert list(other.obs["domain"]) == list(layered.obs["domain"])
    ours, theirs = (parcella.markers(a).sort_values(["domain", "gene"]) for a in (layered, other))
    np.testing.assert_allclose(ours["log2_fold_change"], theirs["log2_fold_change"], atol=1e-4)


@pytest.mark.parametrize("keep", ["layer", "raw", "nothing"])
def test_scaled_values_give_way_to_their_counts(layered, keep):
    counts = layered.X.toarray()
    if keep == "layer":
        layered.layers["counts"] = layered.X.copy()
    if keep == "raw":
        layered.raw = layered.copy()
    layered.X = counts - counts.mean(axis=0)
    if keep == "nothing":
        with pytest.raises(InputError, match="scaled"):
            inputs.counts(layered)
    else:
        np.testing.assert_array_equal(inputs.counts(layered).read().toarray(), counts)
