from pathlib import Path

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella import biology, domains
from parcella.adapters.stored import Stored
from parcella.adapters.stored_levels import all_levels
from parcella.biology.genes.level_markers import markers_by_level
from parcella.biology.labelled import Labelled
from parcella.clustering.labelling import Labelling

LEVELS = ["domain_2", "domain_6"]
NAMES = {"domain_2": ["1+2", "3+4"], "domain_6": ["1.1", "1.2", "2", "3.1", "3.2", "4"]}


@pytest.fixture(scope="module")
def _result():
    """Four layers, merged in pairs, with a left part cut off the first and the third."""
    adata = parcella.datasets.simulate(n_spots=500, n_genes=120, n_domains=4, effect=1.5)
    adata.obs["keep"] = keep = np.arange(500) % 50 > 0
    main, x = adata.obs["annotation"].cat.codes.to_numpy()[keep], adata.obsm["spatial"][keep, 0]
    fine = np.where((main % 2 == 0) & (x < np.quantile(x, 0.3)), 4 + main // 2, main)
    found = {
        k: Labelling(codes, np.full(len(main), k / 8))
        for k, codes in {4: main, 6: fine, 2: main // 2}.items()
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(domains, "label", lambda *_, **__: (found, None))
        parcella.find_domains(adata, [4, 6, 2], mask="keep")
    return adata


@pytest.fixture
def result(_result):
    plt.switch_backend("agg")
    yield _result.copy()
    plt.close("all")


def names(adata):
    return {key: list(adata.obs[key].cat.categories) for key in LEVELS}


def nests(adata, above, below):
    return (adata.obs.groupby(below, observed=True)[above].nunique() == 1).all()


def test_each_level_is_a_column_that_survives_a_file(result, tmp_path):
    result.write_h5ad(tmp_path / "result.h5ad")
    adata = anndata.read_h5ad(tmp_path / "result.h5ad")
    assert list(adata.uns["domain"]["levels"]) == LEVELS
    assert names(adata) == NAMES
    for number, key in zip((2, 6), LEVELS, strict=True):
        labels, numbers = adata.obs[key], adata.obsm["domain_alternatives"][str(number)]
        assert adjusted_rand_score(labels.cat.codes, numbers) == 1
        assert labels.notna().equals(adata.obs["keep"])
        assert set(adata.obs[f"{key}_confidence"].dropna()) == {number / 8}
        assert len(set(adata.uns[f"{key}_colors"])) == number
    parcella.find_domains(adata, 3)
    assert not [key for key in [*adata.obs, *adata.uns] if key.startswith(tuple(LEVELS))]


@pytest.mark.parametrize("key", LEVELS)
def test_a_level_serves_as_a_key(result, tmp_path, key):
    assert list(parcella.markers(result, key=key)["domain"].unique()) == NAMES[key]
    assert parcella.evaluate(result, "annotation", key=key)["silhouette"].notna().all()
    assert set(biology.summary(result, key=key)["confidence"]) == {len(NAMES[key]) / 8}
    legend = parcella.pl.domains(result, key=key).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [*NAMES[key], "unlabelled"]
    parcella.io.write_loupe(result, tmp_path / "loupe.csv", key=key)
    loupe = pd.read_csv(tmp_path / "loupe.csv", dtype=str)
    assert (loupe.columns[1], set(loupe.columns[1:])) == (key, {"domain", *LEVELS})
    model = parcella.Model.from_result(result, key=key)
    assert (model.domains, model.colours) == (NAMES[key], result.uns[f"{key}_colors"])
    predicted = model.predict(result, mask="keep", copy=True)
    assert (predicted.obs["domain"] == result.obs[key]).mean() > 0.7


def test_a_new_run_spares_the_users_columns(result, caplog):
    result.obs["domain_6"], result.obs["domain_3"], result.uns["domain_5"] = "mine", 1.5, "notes"
    parcella.find_domains(result, [4, 3, 5, 6])
    assert (result.obs[["domain_6", "domain_3"]] == ["mine", 1.5]).all(axis=None)
    assert result.uns["domain_5"] == "notes"
    assert result.uns["domain"]["levels"] == [f"domain_{k}_level" for k in (3, 5, 6)]
    assert "obs['domain_3_level']" in caplog.text
    assert "domain_2" not in result.obs
    assert Stored(result, "domain_6").run == "domain_6"


def test_a_run_stored_under_a_levels_name_is_no_level(result):
    parcella.find_domains(result, 3, key_added="domain_6")
    before = result.obs["domain_6"].copy()
    biology.rename(result, {"1": "Top"})
    parcella.find_domains(result, 4)
    assert result.obs["domain_6"].equals(before)


def test_a_subset_keeps_its_levels(result):
    part = result[result.obs["domain_6"].isin(["1.2", "3.1", "3.2"])].copy()
    biology.rename(part, {"3": "Deep"})
    assert names(part) == {"domain_2": ["1", "Deep"], "domain_6": ["1", "Deep.1", "Deep.2"]}


def test_the_levels_follow_curation(result):
    colours = {key: result.uns[f"{key}_colors"] for key in LEVELS}
    biology.rename(result, {"1": "A", "4": "D"})
    assert names(result) == {
        "domain_2": ["A+2", "3+D"],
        "domain_6": ["A.1", "A.2", "2", "3.1", "3.2", "D"],
    }
    assert colours == {key: result.uns[f"{key}_colors"] for key in LEVELS}
    biology.merge(result, ["2", "3"], name="B")
    assert names(result)["domain_6"] == ["A.1", "A.2", "B.1", "B.2", "B.3", "D"]
    assert names(result)["domain_2"] in (["A+B", "D"], ["A", "B+D"])
    biology.split(result, "A")
    assert nests(result, "domain_2", "domain")
    assert nests(result, "domain", "domain_6")
    parcella.find_domains(result, 4)
    assert not set(LEVELS) & set(result.obs)


def test_a_curated_level_keeps_its_names_until_the_next_run(result):
    biology.rename(result, {"1.2": "Niche"}, key="domain_6")
    biology.split(result, "4", key="domain_6")
    biology.rename(result, {"1": "A"})
    assert names(result)["domain_6"] == ["1.1", "Niche", "2", "3.1", "3.2", "4.1", "4.2"]
    assert [len(result.uns[key]["edits"]) for key in ("domain", "domain_6")] == [1, 2]
    parcella.find_domains(result, 4)
    assert "domain_6" not in result.obs


def test_one_ranking_gives_every_levels_markers(result):
    levels = all_levels(Stored(result))
    tables = markers_by_level(Labelled(result), list(levels.values()))
    for key, table in zip(levels, tables, strict=True):
        pd.testing.assert_frame_equal(table, parcella.markers(result, key=key))


def test_the_tree_has_each_parent_amid_its_children(result):
    ax = parcella.pl.tree(result)
    places = {(text.xy[0], text.get_text()): text.xy[1] for text in ax.texts}
    assert [places[2, name] for name in NAMES["domain_6"]] == list(range(6))
    assert [places[1, name] for name in "1234"] == [0.5, 2, 3.5, 5]
    assert [places[0, name] for name in NAMES["domain_2"]] == [1, 4]
    with pytest.raises(parcella.InputError, match="no further levels"):
        parcella.pl.tree(result, key="annotation")


def test_the_table_of_levels(result):
    table = parcella.io.level_table(result)
    columns = [
        f"{key}{end}" for key in ("domain_2", "domain", "domain_6") for end in ("", "_confidence")
    ]
    assert list(table) == ["spot", "section", *columns]
    pd.testing.assert_frame_equal(table[columns], result.obs[columns].reset_index(drop=True))


def test_a_level_is_reported_with_markers_read_back_from_a_file(result, tmp_path):
    parcella.io.write_csv(parcella.markers(result, key="domain_6"), tmp_path / "markers.csv")
    markers = pd.read_csv(tmp_path / "markers.csv")
    parcella.write_report(result, tmp_path / "report.html", key="domain_6", markers=markers)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "divided into 4 domains" in page
    assert "nested levels of 2, 4 and 6 domains. The results are those of the level of 6." in page
    assert "Joins the reported domains 1.1, 1.2, 2." in page


def test_the_alternatives_of_format_1_open_though_they_do_not_nest(tmp_path):
    adata = anndata.read_h5ad(Path(__file__).parents[1] / "model" / "format1" / "result.h5ad")
    numbers = np.random.default_rng(0).integers(1, [3, 10], (adata.n_obs, 2)).astype(np.int16)
    adata.obsm["domain_alternatives"] = pd.DataFrame(numbers, adata.obs_names, ["2", "9"])
    table = parcella.io.level_table(adata)
    np.testing.assert_array_equal(table[["domain_2", "domain_9"]].astype(int), numbers)
    parcella.write_report(adata, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "% in reported domain" in page
    assert "nested levels" not in page
