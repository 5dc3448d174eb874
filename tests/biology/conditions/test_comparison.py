import numpy as np
import pandas as pd
import pytest
from scipy import stats

import parcella
from parcella import biology
from parcella.datasets import Section, simulate_cohort

DESIGN = {"condition": "condition", "replicate": "donor", "key": "annotation"}


def cohort(*, paired=False, n_genes=60, **options):
    sections = [Section(200, donor=f"D{i % 4 if paired else i}", treated=i >= 4) for i in range(8)]
    return simulate_cohort(sections, n_genes=n_genes, n_domains=3, batch_effect=0.05, **options)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:::pydeseq2")
@pytest.mark.parametrize("formula", ["~condition", "~donor + condition"])
def test_results_are_those_of_pydeseq2_called_by_hand(formula):
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    adata = cohort(paired="donor" in formula, changed_domain="Layer 2", fold_change=3)
    adata.X = adata.X.toarray()
    adata.X[adata.obs["condition"] == "treated", 0] = 0
    found = parcella.compare(adata, **DESIGN).query("domain == 'Layer 2'").set_index("gene")
    inside = adata[adata.obs["annotation"] == "Layer 2"]
    obs = inside.obs.astype(str)
    sums, sheet = inside.to_df().groupby(obs["section"]).sum(), obs.groupby("section").first()
    data = DeseqDataSet(counts=sums, metadata=sheet, design=formula, quiet=True, n_cpus=1)
    data.deseq2()
    tests = DeseqStats(data, ["condition", "treated", "control"], quiet=True, n_cpus=1)
    tests.summary()
    expected = tests.results_df.loc[found.index]
    assert len(found) == adata.n_vars
    np.testing.assert_allclose(found["log2_fold_change"], expected["log2FoldChange"], atol=1e-3)
    np.testing.assert_allclose(found["standard_error"], expected["lfcSE"], rtol=0.02)
    np.testing.assert_allclose(found["pval"], expected["pvalue"], atol=0.01)
    np.testing.assert_allclose(found["padj_in_domain"], expected["padj"], atol=0.03)


def test_a_planted_change_is_found_in_its_domain():
    adata = cohort(n_genes=300, changed_domain="Layer 2")
    table = parcella.compare(adata, **DESIGN)
    planted = adata.var["log2_fold_change"][table["gene"]].to_numpy() * (
        table["domain"] == "Layer 2"
    )
    found = table["padj"] < 0.05
    assert found[(planted != 0) & (table["base_mean"] >= 100)].mean() >= 0.8
    assert (np.sign(table["log2_fold_change"]) == planted)[found].mean() >= 0.85


def test_without_an_effect_chance_findings_of_single_domains_are_dropped():
    tables = [parcella.compare(cohort(random_state=seed), **DESIGN) for seed in range(6)]
    assert sum((table["padj_in_domain"] < 0.05).any() for table in tables) >= 2
    assert sum((table["padj"] < 0.05).any() for table in tables) <= 1


def test_any_names_serve_and_a_domain_on_one_side_is_skipped():
    sections = [Section(100, missing=["Layer 1"] * (i > 3)) for i in range(6)]
    adata = simulate_cohort(sections, n_genes=30, n_domains=2)
    adata.obs["a + b"] = np.repeat(["~1", "Vehicle", "x[T.y]"], 200)
    adata.var_names = ["same"] * 30
    table = parcella.compare(adata, condition="a + b", replicate="section", key="annotation")
    assert set(table["reference"]) == {"Vehicle"}
    assert table.groupby(["domain", "condition"], observed=True).size().to_dict() == {
        ("Layer 1", "~1"): 30,
        ("Layer 2", "x[T.y]"): 30,
        ("Layer 2", "~1"): 30,
    }
    assert "'x[T.y]' has 0" in table.attrs["skipped"]["Layer 1"]


def test_domains_are_compared_within_donors():
    adata = cohort()
    table = parcella.compare(adata, **DESIGN | {"condition": "annotation"})
    raised = table.query("condition == 'Layer 2' and padj < 0.05 and log2_fold_change > 0")
    assert set(adata.var.query("marker_of == 'Layer 2'").index) <= set(raised["gene"])


@pytest.mark.parametrize("function", [parcella.compare, biology.compare_shares])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicate": "condition"}, "two replicates a side.*'control' has 1"),
        ({"replicate": "spot"}, "never a spot"),
        ({"condition": "same"}, "two conditions"),
        ({"condition": "absent"}, "no column"),
        ({"reference": "sham"}, "not one of the conditions"),
    ],
)
def test_a_design_without_replicates_is_refused(function, options, message):
    adata = cohort(n_genes=5)
    adata.obs["spot"], adata.obs["same"] = adata.obs_names, "x"
    with pytest.raises(parcella.InputError, match=message):
        function(adata, **DESIGN | options)


@pytest.mark.parametrize("paired", [False, True])
def test_shares_are_tested_as_scipy_does(paired):
    adata = cohort(paired=paired, n_genes=5)
    shares = pd.crosstab(adata.obs["section"], adata.obs["annotation"], normalize="index")
    control, treated = np.split(np.arcsin(np.sqrt(shares.to_numpy())), 2)
    welch = stats.ttest_ind(treated, control, equal_var=False)
    expected = stats.ttest_rel(treated, control) if paired else welch
    table = biology.compare_shares(adata, **DESIGN)
    np.testing.assert_allclose(table["pval"], expected.pvalue, rtol=1e-5)
    np.testing.assert_allclose(table["share"], shares[4:].mean())
