import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, concat
from scipy import ndimage, sparse

import parcella
from parcella import InputError, biology
from parcella.biology.signals.pairs import load_pairs
from parcella.biology.signals.pattern_scales import PatternScales

SIDE = 40
X, Y = np.indices((SIDE, SIDE)).reshape(2, -1)
EDGE_OF_A, EDGE_OF_B = np.isin(X, [8, 9]), np.isin(X, [10, 11])
PAIRS = pd.DataFrame({"ligand": range(100), "receptor": range(100, 200)}).map("G{}".format)


def patterns(rng, n, length):
    fields = ndimage.gaussian_filter(
        rng.normal(size=(SIDE, SIDE, n)), (length, length, 0), mode="wrap"
    )
    return (fields / fields.std()).reshape(-1, n)


def tissue(raised=None, length=3, seed=0):
    """Four stripes, A to D. Each gene has a pattern of its own, and some also mark a stripe."""
    rng = np.random.default_rng(seed)
    marks = (X // 10)[:, None] == rng.integers(0, 12, 200)
    rates = np.exp(0.6 * patterns(rng, 200, length) + marks - 0.5)
    for gene, where in (raised or {}).items():
        rates[:, gene] = 0.2 + 6 * where
    adata = AnnData(sparse.csr_matrix(rng.poisson(rates), dtype=np.float32))
    adata.var_names = [f"G{gene}" for gene in range(200)]
    adata.obs["domain"] = pd.Categorical.from_codes(X // 10, list("ABCD"))
    adata.obsm["spatial"] = np.c_[X, Y].astype(float)
    return adata


def row_of(table, sender="A", receiver="B", ligand="G0"):
    return table.set_index(["sender", "receiver", "ligand"]).loc[sender, receiver, ligand]


def test_a_planted_pair_ranks_first_at_its_border_and_in_its_direction():
    table = parcella.communication(tissue({0: EDGE_OF_A, 100: EDGE_OF_B}), PAIRS)
    assert list(table.iloc[0, :4]) == ["G0", "G100", "A", "B"]
    assert table["padj"].iloc[0] < 0.01
    assert len(table.query("ligand == 'G0' and padj < 0.05")) == 1
    apart = table["sender"].cat.codes - table["receiver"].cat.codes
    assert set(apart) == {-1, 0, 1}


def test_a_pair_within_a_domain_is_found():
    table = parcella.communication(tissue({0: X >= 30, 100: X >= 30}), PAIRS)
    assert table.query("sender == receiver == 'D'")["ligand"].iloc[0] == "G0"


def test_genes_that_never_meet_are_no_signal_unless_the_radius_joins_them():
    along = tissue({0: EDGE_OF_A & (Y < 18), 100: EDGE_OF_B & (Y > 22)})
    assert row_of(parcella.communication(along, PAIRS))["padj"] > 0.2
    behind = tissue({0: np.isin(X, [6, 7]), 100: np.isin(X, [12, 13])})
    near, far = (parcella.communication(behind, PAIRS, radius=r) for r in (2.1, 7))
    assert row_of(near)["score"] < 0 < 2 < row_of(far)["score"]


def test_sections_and_gaps_part_domains():
    adata = tissue()
    adata.obs["section"] = np.where(X < 10, "one", "two")
    adata.obsm["spatial"][X >= 30, 0] += 10
    table = parcella.communication(adata, PAIRS).query("sender != receiver")
    assert set(table["sender"]) == {"B", "C"}


@pytest.mark.parametrize("length", [1, 3, 8])
def test_unrelated_patterned_genes_are_seldom_called(length):
    table = parcella.communication(tissue(length=length), PAIRS)
    assert table.query("padj < 0.05")["ligand"].nunique() <= 5
    assert (table["pval"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("length", [0, 2, 5])
def test_the_variance_by_chance_is_that_of_independent_patterns(length):
    values = patterns(np.random.default_rng(0), 600, length)
    values -= values.mean(axis=0)
    sets = np.c_[EDGE_OF_A, abs(X - Y) < 3, np.hypot(X - 15, Y - 22) < 6].astype(float)
    claimed = PatternScales.of(np.c_[X, Y]).variances(
        sparse.csr_array(sets), sparse.csr_array(values)
    )
    ratios = claimed.mean(axis=1) / (sets.T @ values).var(axis=1)
    assert ((ratios > 0.4) & (ratios < 2)).all()


def test_strength_agrees_with_a_dense_transcription():
    adata = tissue()
    counts = adata.X.toarray()
    logged = np.log1p(counts / counts.sum(axis=1, keepdims=True) * np.median(counts.sum(axis=1)))
    expected = np.sqrt(np.mean(logged[X == 9, 0] * logged[X == 10, 100]))
    row = row_of(parcella.communication(adata, PAIRS, radius=1.1))
    assert (row["strength"], row["n_spots"]) == (pytest.approx(expected, rel=1e-4), SIDE)


def test_a_complex_needs_all_its_subunits():
    adata = tissue({0: EDGE_OF_A, 100: EDGE_OF_B, 101: X >= 0, 102: X > 35})
    receptors = ["G100_G101", "g100+g102", "G100_ABSENT"]
    table = parcella.communication(adata, pd.DataFrame({"ligand": "G0", "receptor": receptors}))
    assert table.query("padj < 0.05")["receptor"].tolist() == ["G100_G101"]
    assert table.attrs == {"n_pairs": 2, "n_given": 3}


def test_the_cell_types_behind_a_pair_are_those_that_express_it():
    types = np.random.default_rng(1).choice(["T", "B", "other"], len(X), p=[0.25, 0.25, 0.5])
    adata = tissue({0: types == "T", 100: types == "B"})
    adata.obs["kind"], adata.obsm["cell_types"] = (
        types,
        pd.get_dummies(pd.Series(types, adata.obs_names)),
    )
    for given in {"cell_types": "kind"}, {}:
        row = row_of(parcella.communication(adata, PAIRS, **given))
        assert (row["sender_type"], row["receiver_type"]) == ("T", "B")


def test_a_section_that_did_not_measure_a_gene_does_not_dilute_it(tmp_path):
    whole = tissue({0: EDGE_OF_A, 100: EDGE_OF_B})
    whole.write_h5ad(tmp_path / "a.h5ad")
    tissue(seed=1)[:, 1:].write_h5ad(tmp_path / "b.h5ad")
    study = parcella.read([tmp_path / "a.h5ad", tmp_path / "b.h5ad"], absent_genes="missing")
    strengths = [row_of(parcella.communication(each, PAIRS))["strength"] for each in (whole, study)]
    assert strengths[1] == pytest.approx(strengths[0], rel=0.05)


def test_conditions_are_compared_by_replicate():
    sections = {
        f"s{i}": tissue({0: EDGE_OF_A * (1 if i < 4 else 0.1), 100: EDGE_OF_B}, seed=i)
        for i in range(8)
    }
    study = concat(sections, label="section", index_unique="-")
    study.obs["state"] = np.where(study.obs["section"].cat.codes < 4, "ill", "control")
    table = biology.compare_signals(study, PAIRS, condition="state", replicate="section")
    assert list(table.iloc[0, :4]) == ["G0", "G100", "A", "B"]
    assert table["log2_fold_change"].iloc[0] > 0.5
    assert set(table.query("padj < 0.05")["ligand"]) == {"G0"}


def test_pairs_come_from_files_as_databases_head_them(tmp_path):
    (tmp_path / "pairs.csv").write_text(
        "Pair;Ligand HGNC ID;Ligand gene symbol;Receptor gene symbol\na;1; A ;B\na;1;A;B\nb;2;C;\n"
    )
    assert load_pairs(tmp_path / "pairs.csv").to_dict("list") == {
        "ligand": ["A"],
        "receptor": ["B"],
    }


def test_an_organism_needs_liana(monkeypatch):
    asked = []
    resource = SimpleNamespace(select_resource=lambda name: asked.append(name) or PAIRS)
    liana = SimpleNamespace(resource=resource, __spec__=ModuleSpec("liana", None))
    monkeypatch.setitem(sys.modules, "liana", liana)
    assert load_pairs("Mouse").equals(PAIRS)
    assert asked == ["mouseconsensus"]
    monkeypatch.setitem(sys.modules, "liana", None)
    with pytest.raises(InputError, match=r"parcella\[signals\]"):
        load_pairs("human")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"pairs": "pairs.csv"}, "neither a file"),
        ({"pairs": PAIRS.set_axis(["a", "b"], axis=1)}, "need the columns"),
        ({"pairs": PAIRS + "x"}, "No pair has all its genes"),
        ({"pairs": PAIRS[:0]}, "No pair has all its genes"),
        ({"pairs": PAIRS, "radius": -1}, "must be positive"),
        ({"pairs": PAIRS, "radius": 30}, "the limit is 200"),
    ],
)
def test_bad_input_names_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        parcella.communication(tissue(), **given)
