import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella import biology

COLOURS = ["#000001", "#000002", "#000003"]


@pytest.fixture
def found(tissue):
    """Domain 2 holds the true layers 2 and 3, which its embedding tells apart; ten spots masked."""
    layers = tissue.obs["annotation"].cat.codes.to_numpy()
    codes = np.where(np.arange(600) < 10, -1, np.array([0, 1, 1, 2])[layers])
    tissue.obs["domain"] = pd.Categorical.from_codes(codes, ["1", "2", "3"])
    noise = np.random.default_rng(0).normal(size=(600, 4))
    tissue.obsm["X_domain"] = (8 * np.eye(4)[layers] + noise).astype(np.float32)
    tissue.uns["domain_colors"] = COLOURS
    return tissue


def colours(adata):
    return dict(zip(adata.obs["domain"].cat.categories, adata.uns["domain_colors"], strict=True))


def test_names_can_be_swapped_and_keep_their_colours(found):
    expected = found.obs["domain"].astype(object).replace({"1": "3", "3": "1"})
    biology.rename(found, {1: "3", "3": "1"})
    assert found.obs["domain"].astype(object).equals(expected)
    assert colours(found) == dict(zip("321", COLOURS, strict=True))


def test_a_merge_takes_the_first_domains_colour(found):
    before = found.obs["domain"].copy()
    biology.merge(found, ["3", "1"], name="Outer")
    assert ((found.obs["domain"] == "Outer") == before.isin(["1", "3"])).all()
    assert colours(found) == {"2": COLOURS[1], "Outer": COLOURS[2]}


def test_a_split_finds_the_hidden_layers_and_leaves_the_rest(found):
    before = found.obs["domain"].astype(object)
    biology.split(found, "2")
    after, inside = found.obs["domain"].astype(object), before == "2"
    assert after[~inside].equals(before[~inside])
    assert adjusted_rand_score(found.obs["annotation"][inside], after[inside]) > 0.95
    assert list(after[inside].value_counts().index) == ["2.1", "2.2"]
    assert [colours(found)[name] for name in ("1", "2.1", "3")] == COLOURS
    assert colours(found)["2.2"] not in COLOURS


def test_a_spreadsheets_edits_apply_in_order_and_can_be_saved_and_replayed(found, tmp_path):
    again = found.copy()
    text = "My edits;;\r\nAction;Domain;Value\r\nSplit;2;2\r\n;;\r\nmerge;2.2;3\r\nrename;3;Deep, µ"
    (tmp_path / "edits.csv").write_text(text, encoding="utf-8-sig")
    parcella.curate(found, tmp_path / "edits.csv")
    assert list(parcella.markers(found)["domain"].unique()) == ["1", "2.1", "Deep, µ"]
    found.write_h5ad(tmp_path / "curated.h5ad")
    parcella.curate(again, anndata.read_h5ad(tmp_path / "curated.h5ad").uns["domain"]["edits"])
    assert again.obs["domain"].equals(found.obs["domain"])
    assert colours(again) == colours(found)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (["rename", "1", "x"], "no domain '1'"),
        (["rename", "2", "3"], "merge"),
        (["rename", "2", None], "empty"),
        (["merge", "2", "2"], "itself"),
        (["split", "2", "many"], "2 to"),
        (["split", "2", 1], "2 to"),
        (["delete", "2", ""], "rename, merge or split"),
    ],
)
def test_a_wrong_edit_changes_nothing(found, edit, message):
    before = found.obs["domain"].copy()
    edits = pd.DataFrame([["merge", "1", "3"], edit], columns=["action", "domain", "value"])
    with pytest.raises(parcella.InputError, match=f"Edit 1: .*{message}"):
        parcella.curate(found, edits)
    assert found.obs["domain"].equals(before)
    assert found.uns["domain_colors"] == COLOURS


def test_a_domain_of_three_spots_can_be_split(found):
    found.obs["domain"] = np.where(np.arange(600) < 3, "few", "rest")
    biology.split(found, "few", 3)
    assert sorted(found.obs["domain"][:3]) == ["few.1", "few.2", "few.3"]


def test_identical_spots_cannot_be_split(found):
    found.obsm["X_domain"][:] = 1
    with pytest.raises(parcella.InputError, match="do not fall into 2"):
        biology.split(found, "2")


def test_a_written_table_of_edits_gives_its_names_and_colours_back(found, tmp_path):
    edits = [("rename", "1", '=A1, "b"'), ("rename", "2", "-CD4"), ("colour", "-CD4", "#abcdef")]
    table = pd.DataFrame(edits, columns=["action", "domain", "value"])
    parcella.io.write_csv(table, tmp_path / "edits.csv")
    assert "'-CD4" in (tmp_path / "edits.csv").read_text()
    parcella.curate(found, tmp_path / "edits.csv")
    assert colours(found) == {'=A1, "b"': COLOURS[0], "-CD4": "#abcdef", "3": COLOURS[2]}
    with pytest.raises(parcella.InputError, match="written as #2f6fc4, not as 'red'"):
        parcella.curate(found, table[2:].assign(value="red"))
