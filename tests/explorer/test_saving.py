import shlex
import shutil

import anndata
import numpy as np
import pandas as pd
import pytest

import parcella
from parcella.cli import main
from parcella.explorer import saved_result

FORMULA = '=HYPERLINK("x"), <b>é'


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def layer(tab, number, count=8):
    truth = tab.bench.state.adata.obs["annotation"].cat.codes
    return tab.around(np.flatnonzero(truth == number)[::9][:count])


def assert_repeats(tab, out, tables=("domains.csv", "markers.csv")):
    """The saved command gives, from the inputs, the spots' labels that the page showed."""
    shown = tab.labels.copy()
    words = shlex.split(tab.do("save")["command"])
    assert shlex.split((out / "explorer_command.txt").read_text()) == words
    assert main(words[1:]) == 0
    again = out.with_name(out.name + "_again")
    saved, repeated = (anndata.read_h5ad(each / "result.h5ad") for each in (out, again))
    pd.testing.assert_series_equal(repeated.obs["domain"], shown)
    assert list(repeated.uns["domain_colors"]) == list(saved.uns["domain_colors"])
    for name in tables:
        assert (again / name).read_bytes() == (out / name).read_bytes()
    return words


def test_parcella_run_repeats_what_was_saved_each_time(explore, out):
    tab = explore(out)
    tab.do("rename", domain="1", value=FORMULA)
    tab.do("merge", domain="3", value="4")
    tab.do("split", domain="2", value="2")
    words = assert_repeats(tab, out)
    assert list(tab.labels.cat.categories) == [FORMULA, "2.1", "2.2", "4"]
    assert words[words.index("--boundary") + 1] == FORMULA
    assert "'=HYPERLINK" in (out / "explorer_curation.csv").read_text("utf-8")
    assert {"terms.csv", "boundary_genes.csv", "levels.csv"} <= files(out).keys()

    tab.do("stroke", shapes=layer(tab, 0), value="-Outer")
    tab.do("mask", shapes=tab.around(range(200, 230)))
    tab.do("stroke", shapes=layer(tab, 3), value="007")
    tab.do("rename", domain="-Outer", value="Pia")
    tab.do("number", value="5")
    tab.do("colour", domain="Pia", value="#123456")
    assert_repeats(tab, out)
    assert np.flatnonzero(tab.labels.isna()).tolist() == list(range(200, 230))
    assert set(pd.read_csv(out / "explorer_guide.csv", dtype=str)["label"]) == {"Pia", "007"}

    tab.do("unmask", shapes=tab.around(range(200, 230)))
    tab.do("stroke", shapes=layer(tab, 1), value="@second")
    assert "--exclude" not in assert_repeats(tab, out)
    assert "@second" in (out / "report.html").read_text("utf-8")


def test_aligned_sections_guided_by_markers_are_repeated_too(explore, tmp_path):
    adata = parcella.datasets.simulate(n_spots=300, n_genes=60, n_domains=3, effect=2)
    for name, seed in ("a", 0), ("b", 1):
        kept = np.random.default_rng(seed).random(adata.n_obs) < 0.95
        adata[kept].copy().write_h5ad(tmp_path / f"{name}.h5ad")
    genes = adata.var.loc[adata.var["marker_of"] == "Layer 1"].index
    pd.DataFrame({"domain": "Top", "gene": genes}).to_csv(tmp_path / "genes.csv", index=False)
    given = [tmp_path / "a.h5ad", tmp_path / "b.h5ad", "--out", out := tmp_path / "out", "--align"]
    given += ["--z", 50, "--guide", tmp_path / "genes.csv", "--domains", 3]
    assert main(["run", *map(str, given)]) == 0
    tab = explore(out)
    tab.do("mask", shapes=tab.around(range(400, 420)))
    tab.do("stroke", shapes=layer(tab, 2), value="Bottom")
    assert {"Top", "Bottom"} < set(tab.labels)
    assert_repeats(tab, out)


def test_the_demo_and_a_prediction_are_repeated_too(explore, tmp_path):
    demo, new = tmp_path / "demo", tmp_path / "new"
    assert main(["demo", "--out", str(demo), "--spots", "300"]) == 0
    tab = explore(demo)
    tab.do("stroke", shapes=layer(tab, 0), value="Top")
    assert_repeats(tab, demo)
    given = [demo / "model.parcella", demo / "result.h5ad", "--truth", "domain"]
    assert main(["predict", *map(str, [*given, "--out", new])]) == 0
    tab = explore(new)
    assert "saved model" in tab.post("/edit", action="mask", shapes=tab.around([0])).text
    tab.do("rename", domain="Top", value="Pia")
    assert_repeats(tab, new)


def test_a_save_that_fails_changes_no_file_and_loses_no_work(explore, out, monkeypatch):
    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    tab = explore(out)
    tab.do("rename", domain="1", value="Cortex")
    before = files(out)
    monkeypatch.setattr(parcella.io, "write_csv", disk_full)  # the last files to be written
    answer = tab.post("/save")
    assert (answer.status_code, "No space left" in answer.text) == (400, True)
    assert files(out) == before
    assert "Cortex" in explore(out).labels.cat.categories


def test_a_second_explorer_of_the_folder_overwrites_nothing(explore, out):
    one, other = explore(out), explore(out)
    one.do("rename", domain="1", value="First")
    assert other.post("/edit", action="rename", domain="1", value="Second").status_code == 409
    assert "First" in other.labels.cat.categories
    shutil.copy(out / "result.h5ad", out / "newer")
    (out / "newer").replace(out / "result.h5ad")
    answer = one.post("/save")
    assert (answer.status_code, "was replaced" in answer.text) == (409, True)


@pytest.mark.parametrize("kept", ["format1", "format2"])
def test_a_result_without_its_options_can_only_be_looked_at(explore, request, tmp_path, kept):
    shutil.copy(request.path.parents[1] / "model" / kept / "result.h5ad", tmp_path)
    tab = explore(tmp_path)
    assert "explored but not edited" in tab.get("/").text
    assert "Markers at a glance" in tab.get("/tables").json["slots"]["parts"]
    assert tab.post("/edit", action="rename", domain="1", value="A").status_code == 400
    assert list(files(tmp_path)) == ["result.h5ad"]


@pytest.mark.parametrize("kind", ["scaled", "features"])
def test_a_result_of_scaled_values_or_ready_features_is_edited_too(
    explore, layered, tmp_path, monkeypatch, kind
):
    monkeypatch.setattr(saved_result, "LOADED_GB", 1e-9)
    values = np.log1p(layered.X.toarray())
    layered.raw, layered.X = layered.copy(), values - values.mean(axis=0)
    layered.obsm["X_ready"] = layered.X[:, :30].copy()
    if kind == "features":
        layered = anndata.AnnData(obs=layered.obs, obsm=dict(layered.obsm))
    layered.write_h5ad(tmp_path / "in.h5ad")
    given = [tmp_path / "in.h5ad", "--out", out := tmp_path / "out", "--domains", 4]
    assert main(["run", *map(str, given), *["--use-rep", "X_ready"] * (kind == "features")]) == 0
    tab = explore(out)
    assert tab.get("/").status_code == tab.get("/tables").status_code == 200
    assert tab.get("/gene/0").status_code == (200 if kind == "scaled" else 404)
    tab.do("stroke", shapes=layer(tab, 0), value="Top")
    assert_repeats(tab, out, ["domains.csv"])
