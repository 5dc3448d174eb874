"""A gene that only some sections measured has the results that those sections alone give it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import parcella
from parcella import biology
from parcella.datasets import Section, simulate_cohort
from parcella.graphs.surroundings import surroundings
from parcella.io.joining import stack

KEY = {"key": "annotation"}


@pytest.fixture(scope="module")
def whole():
    sections = [Section(150), Section(200), Section(150, missing=["Layer 3"])]
    adata = simulate_cohort(sections, n_genes=60, n_domains=3)
    adata.obs["file"] = adata.obs.pop("section").cat.rename_categories(list("abc"))
    return adata


@pytest.fixture(scope="module")
def study(whole):
    """All panels have the first 30 genes. Only a and b have the next 15, and only c the rest."""
    panels = {"a": np.r_[:45], "b": np.r_[:45], "c": np.r_[:30, 45:60]}
    return stack({name: whole[whole.obs["file"] == name, genes] for name, genes in panels.items()})


def logged(study):
    values = study.to_df().astype(np.float32)
    totals = values.iloc[:, :30].sum(axis=1)
    values = np.log1p(values.mul(np.float32(totals.median()) / totals, axis=0))
    return values.where(study.varm["measured"][study.obs["section"]].T.to_numpy())


def test_markers_are_scipys_over_the_spots_that_measured_the_gene(study):
    table, values = parcella.markers(study, **KEY), logged(study)
    assert table.groupby("domain", observed=True).size().tolist() == [60, 60, 45]
    for row in table.iloc[::7].itertuples():
        inside = study.obs["annotation"] == row.domain
        x, y = values[row.gene][inside].dropna(), values[row.gene][~inside].dropna()
        test = stats.mannwhitneyu(x, y, use_continuity=False, method="asymptotic")
        assert row.auc == pytest.approx(test.statistic / len(x) / len(y), abs=1e-3)
        assert row.detected_out == pytest.approx((y > 0).mean())
        assert abs(row.score) == pytest.approx(stats.norm.isf(test.pvalue / 2), abs=0.02)
    first = table[table["domain"] == "Layer 1"].set_index("gene").loc[study.var_names]
    assert first["sections_tested"].tolist() == [3] * 30 + [2] * 15 + [1] * 15
    np.testing.assert_allclose(first["padj"], stats.false_discovery_control(first["pval"]))


def test_a_panels_size_is_no_difference(whole):
    section = whole[whole.obs["file"] == "a"]
    twins = stack({"small": section[:, :20], "large": section})
    table = parcella.markers(twins, key="section")
    assert set(table["gene"]) == set(whole.var_names[:20])
    np.testing.assert_allclose(table["auc"], 0.5)
    assert not biology.domain_quality(twins, key="section")["low_quality"].any()
    np.testing.assert_array_equal(*np.split(biology.quality(twins).to_numpy(), 2))


@pytest.mark.parametrize("key", ["annotation", "no domains"])
def test_morans_i_is_that_of_the_sections_that_measured_the_gene(study, key):
    table = parcella.spatial_genes(study, key=key).set_index("gene")
    for gene in study.var_names[[0, 35, 50]]:
        values = logged(study)[gene].to_numpy()
        rows = np.isfinite(values)
        sections = study.obs["section"].cat.codes[rows].to_numpy()
        x = values[rows] - pd.Series(values[rows]).groupby(sections).transform("mean").to_numpy()
        graph = surroundings(study.obsm["spatial"][rows], sections).toarray()
        w, n, k = graph / graph.sum(axis=1, keepdims=True), len(x), len(set(sections))
        index = x @ w @ x / (x @ x)
        s1, s2 = ((w + w.T) ** 2).sum() / 2, ((w + w.T).sum(axis=1) ** 2).sum()
        variance = (n * s1 - s2 + 3 * n) / (n * (n * n - 1)) - 1 / (n - 1) ** 2
        z = (index + k / (n - k)) / np.sqrt(variance)
        assert table.loc[gene, "morans_i"] == pytest.approx(index, abs=1e-4)
        assert stats.norm.isf(table.loc[gene, "pval"]) == pytest.approx(z, abs=0.01)


def test_boundary_genes_and_profiles_use_the_spots_that_measured_the_gene(study):
    gene = study.var_names[50]
    values = logged(study)[gene].dropna()
    distance = biology.boundary_distance(study, "Layer 1", **KEY).astype(np.float32)
    bands = pd.qcut(distance, 20, duplicates="drop")[values.index]
    groups = values.groupby(bands, observed=True)
    row = biology.boundary_genes(study, "Layer 1", **KEY).set_index("gene").loc[gene]
    assert row["pval"] == pytest.approx(stats.kruskal(*(g for _, g in groups)).pvalue, rel=0.05)
    profile = biology.boundary_profile(study, "Layer 1", gene, **KEY).dropna()
    np.testing.assert_allclose(profile["expression"], groups.mean(), rtol=1e-4)


def test_a_domains_background_is_the_genes_tested_in_it(study):
    markers = parcella.markers(study, **KEY)
    top = biology.top_markers(markers, 100).query("domain == 'Layer 3'")["gene"].tolist()
    sets = {"set": [*top[:3], *study.var_names[45:]]}
    row = parcella.enrich(study, sets, **KEY).query("domain == 'Layer 3'").iloc[0]
    assert row["set_size"] == 3
    table = [[3, 0], [len(top) - 3, 45 - len(top)]]
    assert row["pval"] == pytest.approx(stats.fisher_exact(table, "greater").pvalue)


def test_denoising_fits_and_gives_only_what_was_measured(study):
    adata, values = study.copy(), logged(study)
    adata.obsm["X_annotation"] = pd.get_dummies(adata.obs["annotation"]).to_numpy(float)
    expected = values.groupby(adata.obs["annotation"], observed=True).transform("mean")
    found = parcella.denoise(adata, **KEY)
    np.testing.assert_allclose(found, expected.where(values.notna()), atol=1e-4)


def test_tables_name_genes_by_symbol_and_list_no_controls(tissue):
    expected = parcella.markers(tissue[:, 1:].copy())
    tissue.var["feature_name"] = ["NegControlProbe_1", *tissue.var_names[1:]]
    tissue.var_names = [f"ENSG{i:011d}" for i in range(tissue.n_vars)]
    pd.testing.assert_frame_equal(parcella.markers(tissue), expected)
    for table in parcella.spatial_genes(tissue), biology.boundary_genes(tissue, "Layer 1"):
        assert set(table["gene"]) == set(expected["gene"])
