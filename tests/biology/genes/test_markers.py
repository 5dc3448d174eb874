import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import parcella
from parcella.biology import top_markers
from parcella.biology.genes import gene_pass, ranks, tally
from parcella.core.matrix import Matrix
from parcella.core.panels import Panels
from parcella.datasets import Section, simulate_cohort
from parcella.features.normalisation import log_normalise


@pytest.mark.parametrize("seed", range(5))
def test_rank_sums_are_scipys_across_blocks_ties_and_empty_genes(seed, monkeypatch):
    monkeypatch.setattr(ranks, "VALUES_PER_BLOCK", 70)
    monkeypatch.setattr(gene_pass, "VALUES_PER_REGION", (100, 100))
    rng = np.random.default_rng(seed)
    values = rng.poisson(rng.lognormal(-1, 2, 30), (60, 30)).astype(np.float32) / 3
    values[:, [0, 7, 29]], values[:, 3] = 0, 2
    labels = rng.integers(4, size=60)
    groupings = [np.arange(4), np.array([1, -1, 0, 1])]
    panels = Panels.complete(*values.shape)
    counts, sections = Matrix.of(sparse.csr_array(values)), rng.integers(2, size=60)
    sums = gene_pass.GenePass(counts, sections, panels, labels, tally.Coding(30, 4)).run()
    results = sums.distributions.rank_sums(groupings)
    for grouping, result in zip(groupings, results, strict=True):
        inside, outside = values[grouping[labels] == 0], values[grouping[labels] > 0]
        varies = np.ptp(np.vstack([inside, outside]), axis=0) > 0
        u, p = stats.mannwhitneyu(
            inside[:, varies], outside[:, varies], use_continuity=False, method="asymptotic"
        )
        np.testing.assert_allclose(result.excess[0, varies], u - len(inside) * len(outside) / 2)
        np.testing.assert_allclose(2 * stats.norm.sf(abs(result.z[0, varies])), p, rtol=1e-5)
        assert (result.z[0, ~varies] == 0).all()


@pytest.mark.filterwarnings("ignore::FutureWarning:scanpy")
@pytest.mark.parametrize("against", [None, "Layer6"])
def test_markers_are_scanpys_on_a_real_section(cortex, against):
    import scanpy

    cortex = cortex[:, :400].copy()
    found = parcella.markers(cortex, "WM", against=against).set_index("gene")
    logged = cortex[cortex.obs["domain"].notna()].copy()
    logged.X = sparse.csr_matrix(log_normalise(sparse.csr_array(logged.X, dtype=np.float32)))
    options = {"groups": ["WM"], "reference": against or "rest", "tie_correct": True, "pts": True}
    with np.errstate(invalid="ignore"):
        scanpy.tl.rank_genes_groups(logged, "domain", method="wilcoxon", **options)
    expected = scanpy.get.rank_genes_groups_df(logged, "WM").set_index("names").loc[found.index]
    for ours, theirs in {
        "score": "scores",
        "padj": "pvals_adj",
        "detected_in": "pct_nz_group",
    }.items():
        np.testing.assert_allclose(found[ours], expected[theirs], rtol=1e-4, atol=1e-5)
    shrunk, raw = found["log2_fold_change"], expected["logfoldchanges"]
    assert shrunk.between(raw.clip(upper=0) - 1e-4, raw.clip(lower=0) + 1e-4).all()
    common = found[["detected_in", "detected_out"]].min(axis=1) > 0.1
    assert common.sum() > 50
    np.testing.assert_allclose(shrunk[common], raw[common], atol=0.05)


def test_the_planted_genes_are_markers_of_their_domain(tissue):
    top = top_markers(parcella.markers(tissue), 80)
    planted = set(tissue.var["marker_of"].dropna().items())
    assert len(planted & set(zip(top["gene"], top["domain"], strict=True))) >= 0.9 * len(planted)


def test_masked_spots_and_logged_values_change_nothing(tissue):
    expected = parcella.markers(tissue[100:])
    tissue.obs["domain"] = tissue.obs["domain"].where(np.arange(600) >= 100)
    tissue.X = sparse.csr_matrix(log_normalise(sparse.csr_array(tissue.X), 1e4))
    before = tissue.X.copy()
    pd.testing.assert_frame_equal(parcella.markers(tissue), expected)
    assert (before != tissue.X).nnz == 0


def test_sections_in_which_a_marker_holds():
    sections = [Section(400), Section(400), Section(400), Section(400, missing=["Layer 1"])]
    cohort = simulate_cohort(sections, n_genes=40, n_domains=3)
    where = (cohort.obs["annotation"] == "Layer 1") & (cohort.obs["section"] == "S2")
    cohort.X = cohort.X.toarray()
    cohort.X[:, 0] = 50 * where
    table = parcella.markers(cohort, "Layer 1", key="annotation").set_index("gene")
    assert (table["sections_tested"] == 3).all()
    assert table["sections_held"].iloc[0] == 3
    assert table.loc["Gene1", "sections_held"] == 1


@pytest.mark.parametrize(
    ("domain", "against", "message"),
    [("9", None, "no domain '9'"), ("Layer 1", "Layer 1", "another"), ("Layer 1", [], "another")],
)
def test_impossible_comparisons_are_refused(tissue, domain, against, message):
    with pytest.raises(parcella.InputError, match=message):
        parcella.markers(tissue, domain, against=against)


def test_a_column_of_measurements_is_not_taken_for_domains():
    adata = parcella.datasets.simulate(n_spots=1001, n_genes=3)
    adata.obs["domain"] = np.linspace(0, 1, 1001)
    with pytest.raises(parcella.InputError, match="limit is 1000"):
        parcella.markers(adata)
    with pytest.raises(parcella.InputError, match="too many values"):
        parcella.evaluate(adata, truth="domain")
