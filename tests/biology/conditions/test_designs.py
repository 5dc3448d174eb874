"""Pairs, single donors, covariates and panels."""

import logging

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats

import parcella
from parcella import biology
from parcella.biology.conditions import pseudobulk
from parcella.biology.conditions.share_comparison import _least_squares
from parcella.biology.conditions.strata import Estimate, combined, stratify
from parcella.io.joining import stack

DESIGN = {"condition": "condition", "replicate": "donor"}
BOTH = pytest.mark.parametrize("function", [parcella.compare, biology.compare_shares])
CHANGED = 20


def cohort(conditions, donors, batches=None, *, spread=0.15, seed=0):
    """A section for each letter. Under T the first 20 of 200 genes double, in both domains."""
    rng = np.random.default_rng(seed)
    batches = batches or "x" * len(donors)
    base = rng.lognormal(0.5, 0.7, 200)
    effects = {name: rng.normal(0, spread, 200) for name in sorted(set(donors))}
    effects |= {name: rng.normal(0, 0.5, 200) for name in sorted(set(batches))}
    counts, frames = [], []
    for index, (condition, donor, batch) in enumerate(
        zip(conditions, donors, batches, strict=True)
    ):
        mean = base * np.exp(effects[donor] + effects[batch] + rng.normal(0, 0.05, 200))
        mean[:CHANGED] *= 1 + (condition == "T")
        counts.append(rng.poisson(mean, (80, 200)))
        domain = np.where(np.arange(80) < rng.integers(25, 55), "1", "2")
        about = {"condition": condition, "donor": donor, "batch": batch, "file": f"s{index}"}
        frames.append(pd.DataFrame(about | {"domain": domain}))
    obs = pd.concat(frames, ignore_index=True).rename(str)
    return AnnData(np.vstack(counts), obs, obsm={"spatial": rng.random((len(obs), 2))})


def found(table):
    """The numbers of true findings, out of 40, and of false ones."""
    true = table["gene"][table["padj"] < 0.05].astype(int) < CHANGED
    return true.sum(), (~true).sum()


def test_single_donors_add_to_the_pairs_and_pairing_is_stated(caplog):
    adata = cohort("CTCTCTCTCCTT", "aabbccddefgh", spread=0.6)
    with caplog.at_level(logging.INFO, "parcella"):
        table = parcella.compare(adata, **DESIGN)
    true, false = found(table)
    assert true >= 36
    assert false <= 2
    (note,) = table.attrs["notes"]
    assert note.startswith("4 of 8 values of 'donor'")
    assert note in caplog.text
    assert all(words in table.attrs["methods"] for words in ("as pairs", "4 more", "Simes"))
    assert found(parcella.compare(adata, **DESIGN, paired=False))[0] < 10


@pytest.mark.parametrize("singles", ["CCCTTT", "TTTTTT"])
def test_single_donors_narrow_the_errors_without_moving_the_fold_change(singles):
    adata = cohort("CTCTCT" + singles, "aabbccdefghi", spread=0.02)
    whole, pairs = (parcella.compare(part, **DESIGN) for part in (adata, adata[:480]))
    assert whole["standard_error"].median() < 0.95 * pairs["standard_error"].median()
    means = whole.groupby(whole["gene"].astype(int) < CHANGED)["log2_fold_change"].mean()
    assert means[True] - means[False] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("pairs", "control", "treated"), [(2, 4, 4), (4, 2, 2), (3, 0, 5), (6, 1, 0)]
)
@pytest.mark.parametrize("spread", [0, 3])
def test_the_combined_test_keeps_its_level(pairs, control, treated, spread):
    rng = np.random.default_rng(0)
    donors = np.r_[np.arange(pairs).repeat(2), pairs + np.arange(control + treated)]
    changed = np.r_[[0.0, 1.0] * pairs, [0] * control, [1] * treated]
    values = rng.normal(size=(len(donors), 20_000))
    values += spread * rng.normal(size=values.shape)[donors]
    strata = stratify(donors, changed, np.empty((len(donors), 0)), True)
    pval = combined([_least_squares(values, stratum) for stratum in strata]).pval
    assert 0.01 < (pval < 0.05).mean() < 0.06


def test_an_estimate_that_is_missing_has_no_weight():
    one = Estimate(np.array([1.0, np.nan]), np.ones(2), np.full(2, 5.0))
    result = combined([one, Estimate(np.full(2, np.nan), np.ones(2), np.ones(2))])
    np.testing.assert_allclose(result.pval, [2 * stats.t.sf(1, 5), np.nan])


def test_a_balanced_batch_is_allowed_for_when_named_here_or_in_the_run():
    adata = cohort("CCCCTTTT", "abcdefgh", "xyxyxyxy")
    assert found(parcella.compare(adata, **DESIGN))[0] < 20
    table = parcella.compare(adata, **DESIGN, covariates=["batch"])
    assert found(table)[0] >= 32
    assert table.attrs["notes"] == ["The test allows for 'batch' (as 2 groups)."]
    adata.uns["domain"] = {"params": {"batch_key": "batch"}}
    pd.testing.assert_frame_equal(parcella.compare(adata, **DESIGN), table)
    assert found(parcella.compare(adata, **DESIGN, covariates=[]))[0] < 20


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:::pydeseq2")
def test_a_covariate_gives_what_its_formula_gives_in_pydeseq2():
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    adata = cohort("CCCCTTTT", "abcdefgh", "xxxyxyyy")[:, :40].copy()
    adata.obs["domain"] = "1"
    table = parcella.compare(adata, **DESIGN, covariates="batch").set_index("gene")
    sums, sheet = (f.groupby(adata.obs["donor"]) for f in (adata.to_df(), adata.obs))
    options = {"quiet": True, "n_cpus": 1}
    formula = "~batch + condition"
    data = DeseqDataSet(counts=sums.sum(), metadata=sheet.first(), design=formula, **options)
    data.deseq2()
    tests = DeseqStats(data, ["condition", "T", "C"], **options)
    tests.summary()
    expected = tests.results_df.loc[table.index]
    np.testing.assert_allclose(table["log2_fold_change"], expected["log2FoldChange"], atol=2e-3)
    np.testing.assert_allclose(table["standard_error"], expected["lfcSE"], rtol=0.03)


def test_shares_with_a_quantity_are_tested_as_its_partial_correlation():
    adata = cohort("CCCCTTTT", "abcdefgh")
    ages = np.array([31, 45, 52, 38, 60, 47, 55, 41])
    adata.obs["age"] = ages.repeat(80).astype(str)
    angles = np.arcsin(np.sqrt(biology.shares(adata, "donor")["1"]))
    rests = [y - np.polyval(np.polyfit(ages, y, 1), ages) for y in (angles, np.arange(8) // 4)]
    r = stats.pearsonr(*rests).statistic
    table = biology.compare_shares(adata, **DESIGN, covariates=["age"])
    assert table["pval"][0] == pytest.approx(2 * stats.t.sf(abs(r) * np.sqrt(5 / (1 - r * r)), 5))


@pytest.mark.parametrize(
    ("values", "form"),
    [
        ([1, 2, 3, 4, 1, 2, 3, 4], "4 groups"),
        ([1, 2, 3, 4, 1, 2, 3, 5], "a quantity"),
        ([1.0, 2, 3, 4, 1, 2, 3, 4], "a quantity"),
    ],
)
def test_numbers_that_repeat_are_groups(values, form):
    adata = cohort("CCCCTTTT", "abcdefgh")
    adata.obs["x"] = np.repeat(values, 80)
    assert form in biology.compare_shares(adata, **DESIGN, covariates="x").attrs["notes"][0]


@BOTH
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariates": "batch"}, "'batch' alone tells 'T' from 'C'.*confounded"),
        ({"covariates": "full"}, "leaves no replicate"),
        ({"covariates": "gap"}, "no value for spots of 'a'"),
        ({"covariates": "spot"}, "only 4 samples"),
        ({"covariates": "absent"}, "no column"),
        ({"paired": True}, "under both conditions"),
    ],
)
def test_designs_that_cannot_show_a_difference_are_refused(function, options, message):
    adata = cohort("CCTT", "abcd", "xxyy")
    adata.obs["full"] = np.repeat(list("pqqr"), 80)
    adata.obs["gap"], adata.obs["spot"] = [None] + ["p"] * 319, "spot" + adata.obs_names
    with pytest.raises(parcella.InputError, match=message):
        function(adata, **DESIGN, **options)


def test_confounded_batches_of_the_run_are_named_and_do_not_stop_the_test():
    adata = cohort("CCTT", "abcd", "xxyy")
    adata.uns["domain"] = {"params": {"batch_key": "batch"}}
    assert "confounded" in biology.compare_shares(adata, **DESIGN).attrs["notes"][0]


def test_whatever_is_left_out_is_named():
    adata = cohort("CCCTTT", "abcdef")
    adata.obs.loc[adata.obs["donor"] == "b", "domain"] = ["1"] * 71 + ["2"] * 9
    adata.obs.loc[["0", "1"], "condition"] = None
    unknown, small = parcella.compare(adata, **DESIGN).attrs["notes"]
    assert unknown.startswith("2 spots lack")
    assert small.startswith("Left out of domain '2'")
    assert small.endswith(": b (C).")


def test_a_gene_is_compared_in_the_sections_that_measured_it(monkeypatch):
    """Genes from 100 on are missing in a control, and from 150 on in all treated sections."""
    adata = cohort("CCCCTTTT", "abcdefgh")
    widths = [100, 200, 200, 200, 150, 150, 150, 150]
    study = stack({f"s{i}": adata[80 * i : 80 * i + 80, :n] for i, n in enumerate(widths)})
    table = parcella.compare(study, **DESIGN)
    assert set(table["gene"]) == set(adata.var_names[:150])
    true, false = found(table)
    assert false <= 0.1 * (true + false)
    assert any("50 genes were measured in too few" in note for note in table.attrs["notes"])
    found_rows, expected = (
        each.set_index(["gene", "domain"]).sort_index().loc[adata.var_names[100:150]]
        for each in (table, parcella.compare(adata[80:, :150], **DESIGN))
    )
    np.testing.assert_allclose(found_rows["pval"], expected["pval"], rtol=1e-6)
    monkeypatch.setattr(pseudobulk, "MOST_SUBSETS", 1)
    notes = parcella.compare(study, **DESIGN).attrs["notes"]
    assert any(note.startswith("100 genes are not compared") for note in notes)
