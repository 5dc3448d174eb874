import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import parcella
from parcella import biology
from parcella.biology import groups
from parcella.biology.genes import autocorrelation
from parcella.biology.labelled import Labelled
from parcella.core import matrix
from parcella.datasets import Section, simulate_cohort


@pytest.mark.filterwarnings("ignore")  # squidpy and its imports raise many of their own
def test_morans_i_is_squidpys_on_a_real_section(cortex):
    squidpy = pytest.importorskip("squidpy")
    cortex = cortex[cortex.obs["domain"].notna(), :300].copy()
    found = parcella.spatial_genes(cortex).dropna().set_index("gene")
    spots = Labelled(cortex)
    cortex.X = spots.values.read().toarray()
    cortex.obsp["spatial_connectivities"] = sparse.csr_matrix(spots.graph)
    expected = squidpy.gr.spatial_autocorr(cortex, genes=list(found.index), copy=True)
    expected = expected.loc[found.index]
    np.testing.assert_allclose(found["morans_i"], expected["I"], atol=2e-5)
    positive = found["morans_i"] > 0  # squidpy takes whichever tail is nearer
    np.testing.assert_allclose(found["pval"][positive], expected["pval_norm"][positive], atol=1e-3)


@pytest.mark.parametrize("sparse_share", [0, 1])
def test_morans_i_follows_the_dense_equation_with_sections_centred(monkeypatch, sparse_share):
    monkeypatch.setattr(autocorrelation, "SPARSE_SHARE", sparse_share)
    monkeypatch.setattr(autocorrelation, "VALUES_PER_PATCH", 1)
    cohort = simulate_cohort([Section(300), Section(200, "cells")], n_genes=20, batch_effect=1)
    cohort.X = cohort.X.multiply(np.arange(20) > 0).tocsr()
    found = parcella.spatial_genes(cohort).set_index("gene")["morans_i"][cohort.var_names]
    spots = Labelled(cohort, "annotation")
    values = pd.DataFrame(spots.values.read().toarray()[:, 1:].astype(float))
    z = (values - values.groupby(spots.sections.codes).transform("mean")).to_numpy()
    expected = (z * (spots.graph.toarray() / 6 @ z)).sum(axis=0) / (z * z).sum(axis=0)
    np.testing.assert_allclose(found, [np.nan, *expected], atol=1e-4)


def test_a_domains_genes_are_its_markers_against_the_adjoining_layers(tissue):
    table = parcella.spatial_genes(tissue, per_domain=True).query("domain == 'Layer 2'")
    assert set(table["against"].iloc[0].split(", ")) == {"Layer 1", "Layer 3"}
    expected = parcella.markers(tissue, "Layer 2", against=["Layer 1", "Layer 3"]).set_index("gene")
    np.testing.assert_allclose(table["score"], expected["score"][table["gene"]])
    assert set(tissue.var.query("marker_of == 'Layer 2'").index) & set(table["gene"])


def test_summary_of_layers(tissue):
    table = biology.summary(tissue).set_index("domain")
    assert table["n_spots"].to_dict() == tissue.obs["domain"].value_counts().to_dict()
    assert table.loc[["Layer 1", "Layer 4"], "touches"].tolist() == ["Layer 2", "Layer 3"]
    assert biology.contacts(tissue).loc["Layer 1"].tolist() == [0, 1, 0, 0]
    best = parcella.markers(tissue, "Layer 3")["gene"][0]
    assert table.loc["Layer 3", "top_markers"].startswith(best)


def test_two_halves_of_a_layer_are_most_similar(tissue):
    left = (tissue.obs["domain"] == "Layer 1") & (tissue.obsm["spatial"][:, 0] < 1400)
    tissue.obs["domain"] = tissue.obs["domain"].astype(str).mask(left, "Half")
    assert biology.summary(tissue).set_index("domain").loc["Half", "most_similar"] == "Layer 1"
    profiles = pd.DataFrame(Labelled(tissue).values.read().toarray(), index=tissue.obs["domain"])
    means = profiles.groupby("domain").mean()
    np.testing.assert_allclose(
        biology.similarity(tissue), (means - means.mean()).T.corr(), atol=1e-4
    )


def test_a_summary_needs_neither_counts_nor_two_domains(tissue):
    tissue.X = None
    assert (biology.summary(tissue)["top_markers"] == "").all()
    tissue.obs["domain"] = "1"
    assert biology.summary(tissue)[["share", "touches"]].to_numpy().tolist() == [[1, ""]]


def test_shares_and_sums_are_pandas(monkeypatch):
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 100)
    cohort = simulate_cohort([Section(200), Section(300, missing=["Layer 2"])], n_genes=9)
    expected = pd.crosstab(cohort.obs["section"], cohort.obs["annotation"], normalize="index")
    np.testing.assert_allclose(biology.shares(cohort, key="annotation"), expected)
    codes = cohort.obs["annotation"].cat.codes.to_numpy()
    sums = groups.group_sums(matrix.Matrix.of(sparse.csr_array(cohort.X)), codes, 6)
    np.testing.assert_array_equal(sums, cohort.to_df().groupby(codes).sum())
