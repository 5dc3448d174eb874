import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats

import parcella
from parcella import InputError, biology
from parcella.datasets import simulate


def made_of(*mixtures, n=50):
    """A domain for each mixture of the types A, B and C."""
    obs = pd.DataFrame({"domain": np.repeat(range(1, len(mixtures) + 1), n)}).astype(str)
    adata = AnnData(obs=obs.rename(index=str))
    adata.obsm["spatial"] = np.c_[np.divmod(np.arange(len(obs)), 10)]
    shares = np.repeat(mixtures, n, axis=0)
    adata.obsm["cell_types"] = pd.DataFrame(shares, adata.obs_names, list("ABC"))
    return adata


def names_of(adata, **given):
    return list(biology.suggest_names(adata, **given)["suggested_name"])


def test_a_name_needs_a_sizeable_share_and_twice_the_odds():
    assert names_of(made_of([0.8, 0.1, 0.1], [0.1, 0.5, 0.4])) == ["A", "B + C"]
    assert names_of(made_of([0.16, 0.42, 0.42], [0.02, 0.49, 0.49])) == ["A", None]
    assert names_of(made_of([0.14, 0.43, 0.43], [0.02, 0.49, 0.49])) == [None, None]
    assert names_of(made_of([0.51, 0.245, 0.245], [0.33, 0.335, 0.335])) == ["A", None]
    assert names_of(made_of([0.49, 0.255, 0.255], [0.33, 0.335, 0.335])) == [None, None]
    assert names_of(made_of([0.8, 0.1, 0.1])) == [None]
    assert names_of(made_of([0.8, 0.1, 0.1], [0.1, 0.8, 0.1], n=9)) == [None, None]


def test_a_domain_that_the_reference_does_not_explain_gets_no_name():
    adata = made_of([0.8, 0.1, 0.1], [0.1, 0.8, 0.1])
    adata.obs["cell_types_flagged"] = np.arange(100) < 30
    table = biology.suggest_names(adata)
    assert list(table["suggested_name"]) == [None, "B"]
    assert list(table["reason"]) == [
        "The reference explains 60% of its spots poorly.",
        "B: 80% of its cells, 10% elsewhere.",
    ]


def test_suggestions_change_nothing_until_they_are_applied_as_a_curation_file(tmp_path):
    adata = made_of([0.9, 0.1, 0], [0.9, 0.1, 0], [0, 0.9, 0.1], [0.45, 0.3, 0.25], [0, 0, 1])
    edits = biology.name_edits(biology.suggest_names(adata))
    assert list(adata.obs["domain"].unique()) == list("12345")
    edits.to_csv(tmp_path / "names.csv", index=False)
    parcella.curate(adata, tmp_path / "names.csv")
    assert list(adata.obs["domain"].unique()) == ["A (1)", "A (2)", "B", "4", "C"]


@pytest.mark.parametrize("form", ["mapping", "frame", "long", "wide", "gmt"])
def test_names_from_known_markers(tmp_path, form):
    adata = simulate(n_spots=500, n_genes=200, n_domains=4, effect=1.5)
    genes = adata.var.groupby("marker_of", observed=True).groups
    lists = {
        "First": list(genes["Layer 1"]),
        "Third": list(genes["Layer 3"]),
        "None": list(adata.var_names[::17]),
    }
    long = pd.Series(lists).explode().str.lower().rename_axis("Cell Type").reset_index(name="Gene")
    long.to_csv(tmp_path / "long.csv", sep=";", index=False)
    pd.Series(lists, name="markers").str.join(", ").rename_axis("name").to_csv(
        tmp_path / "wide.csv"
    )
    (tmp_path / "gmt.gmt").write_text("\n".join("\t".join([n, "", *g]) for n, g in lists.items()))
    given = {"mapping": lists, "frame": long}.get(form, next(tmp_path.glob(f"{form}.*"), None))
    assert names_of(adata, marker_table=given, key="annotation") == ["First", None, "Third", None]


def test_names_need_a_source(layered):
    with pytest.raises(InputError, match="cell types or a marker_table"):
        biology.suggest_names(layered, key="annotation")
    with pytest.raises(InputError, match="needs the columns cell_type and gene"):
        biology.suggest_names(layered, key="annotation", marker_table=pd.DataFrame({"a": [1]}))


def test_shares_of_types_are_compared_between_the_replicates_that_have_the_domain():
    rng = np.random.default_rng(0)
    mixtures = rng.dirichlet([100, 100, 100], (8, 2))
    mixtures[4:, 0] = rng.dirichlet([200, 50, 100], 4)
    adata = made_of(*mixtures.reshape(-1, 3))
    adata.obs["domain"], adata.obs["donor"] = (
        np.tile(np.repeat(["x", "y"], 50), 8),
        np.arange(800) // 100,
    )
    adata.obs["state"] = np.where(adata.obs["donor"] < 4, "control", "ill")
    table = biology.compare_composition(adata[45:], condition="state", replicate="donor")
    angles = np.arcsin(np.sqrt(mixtures[:, 0, 0]))
    row = table.query("domain == 'x' and cell_type == 'A'").iloc[0]
    assert row["pval"] == pytest.approx(
        stats.ttest_ind(angles[4:], angles[1:4], equal_var=False).pvalue
    )
    assert row["reference_share"] == pytest.approx(mixtures[1:4, 0, 0].mean())
    assert set(table.query("padj < 0.05")["domain"]) == {"x"}
