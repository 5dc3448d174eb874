from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import parcella
from parcella import InputError
from parcella.cli import main
from parcella.datasets import Section, simulate_cohort
from parcella.model import reference, storage

UNCLIPPED = parcella.Features(transform="log", clip=None, balanced=False)


def seen_and_new(**first):
    sections = [Section(900, **first), Section(700)]
    adata = simulate_cohort(sections, n_genes=200, n_domains=4, effect=1.5)
    return adata[:900].copy(), adata[900:].copy()


@pytest.fixture
def saved(layered, tmp_path):
    parcella.fit(layered, 4).save(tmp_path / "model.parcella")
    return tmp_path / "model.parcella"


@pytest.mark.parametrize("method", ["adaptive", "hast", parcella.Adaptive(features=UNCLIPPED)])
def test_new_sections_get_the_same_domains_with_genes_matched_by_name(tmp_path, method):
    seen, new = seen_and_new()
    parcella.fit(seen, 4, method=method).save(tmp_path / "model")
    new = new[:, np.random.default_rng(0).permutation(200)[:170]].copy()
    new.var_names = new.var_names.str.lower()
    parcella.load(tmp_path / "model").predict(new)
    meaning = pd.crosstab(seen.obs["domain"], seen.obs["annotation"]).idxmax(axis=1)
    assert (new.obs["domain"].astype(str).map(dict(meaning)) == new.obs["annotation"]).mean() > 0.85
    assert new.uns["domain_colors"] == seen.uns["domain_colors"]


def test_unseen_tissue_has_low_confidence():
    seen, new = seen_and_new(missing=["Layer 2"])
    model = parcella.fit(seen, 3)
    confidence = model.predict(new, copy=True).obs["domain_confidence"]
    unseen = new.obs["annotation"] == "Layer 2"
    assert confidence[unseen].mean() < 0.35
    assert confidence[~unseen].mean() > 0.7
    new.var_names = np.random.default_rng(0).permutation(new.var_names)
    assert model.predict(new, copy=True).obs["domain_confidence"].mean() < 0.3


def test_a_large_cohorts_model_is_made_from_pieces_and_knows_a_private_domain(monkeypatch):
    sections = [Section(900, missing=["Layer 2"])] * 7 + [Section(900)]
    study = simulate_cohort(sections, n_genes=200, n_domains=4, effect=1.5)
    parcella.find_domains(study, 4)
    for name, value in {"SMOOTHED_SPOTS": 900, "PIECES": 2, "SPOTS_PER_DOMAIN": 50}.items():
        monkeypatch.setattr(reference, name, value)
    fit, smoothed = reference.Reference.fit, []
    monkeypatch.setattr(reference.Reference, "fit", lambda *a: smoothed.append(a[0]) or fit(*a))
    predicted = parcella.Model.from_result(study).predict(study, copy=True).obs["domain"]
    assert len(smoothed[0]) < study.n_obs
    agreement = (predicted == study.obs["domain"]).groupby(study.obs["domain"], observed=True)
    assert agreement.mean().min() > 0.9


def test_the_model_follows_curation(layered):
    parcella.find_domains(layered, 4)
    parcella.biology.merge(layered, ["1", "2"], name="Cortex")
    predicted = parcella.Model.from_result(layered).predict(layered, copy=True).obs["domain"]
    assert (predicted == layered.obs["domain"]).mean() > 0.95
    assert "Cortex" in predicted.cat.categories


def test_too_few_of_the_models_genes_are_refused(layered, saved):
    with pytest.raises(InputError, match="has 15 of the model's"):
        parcella.load(saved).predict(layered[:, :15].copy())


def test_damaged_foreign_and_newer_files_are_refused(layered, saved, monkeypatch):
    model, content = parcella.load(saved), saved.read_bytes()
    for damaged in b"", content[:-9], content[:-9] + bytes([content[-9] ^ 1]) + content[-8:]:
        saved.write_bytes(damaged)
        with pytest.raises(InputError, match=saved.name):
            parcella.load(saved)
    save_file({"weights": np.zeros(2)}, saved)
    with pytest.raises(InputError, match="not a Parcella model"):
        parcella.load(saved)
    with monkeypatch.context() as future:
        future.setattr(storage, "FORMAT_VERSION", storage.FORMAT_VERSION + 1)
        model.save(saved)
    with pytest.raises(InputError, match="Upgrade Parcella"):
        parcella.load(saved)


def test_the_command_writes_a_curated_model_and_applies_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for adata, name in zip(seen_and_new(), ("seen.h5ad", "new.h5ad"), strict=True):
        adata.write_h5ad(name)
    (tmp_path / "edits.csv").write_text("action,domain,value\nrename,1,Largest\n")
    assert (
        main(["run", "seen.h5ad", "--domains", "4", "--curation", "edits.csv", "--out", "a"]) == 0
    )
    assert (
        main(["predict", "a/model.parcella", "new.h5ad", "--truth", "annotation", "--out", "b"])
        == 0
    )
    assert set(pd.read_csv("b/domains.csv")["domain"]) == {"Largest", "2", "3", "4"}
    assert pd.read_csv("b/scores.csv")["ari"].iloc[-1] > 0.9
    assert "saved model" in (tmp_path / "b/report.html").read_text()


@pytest.mark.parametrize("stored", ["format1", "format2"])
def test_a_model_and_a_result_of_every_format_still_open(tmp_path, stored):
    """These files stand for what users have saved. Never make them anew."""
    folder = Path(__file__).parent / stored
    result = parcella.read(folder / "result.h5ad")
    for model in parcella.load(folder / "model.parcella"), parcella.Model.from_result(result):
        assert model.domains == ["Cortex", "2", "3"]
        assert (model.predict(result, copy=True).obs["domain"] == result.obs["domain"]).mean() > 0.9
    parcella.write_report(result, tmp_path / "report.html")
    assert "Cortex" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("piece", ["Layer 1", "Layer 3", "a corner"])
def test_a_piece_gets_the_labels_that_it_has_in_the_whole_section(piece):
    seen, new = seen_and_new()
    model, points = parcella.fit(seen, 4), new.obsm["spatial"]
    whole = model.predict(new, copy=True).obs["domain"]
    corner = (points < np.median(points, axis=0)).all(axis=1)
    rows = corner if piece == "a corner" else (new.obs["annotation"] == piece).to_numpy()
    part = model.predict(new[rows], copy=True)
    assert (part.obs["domain"] == whole[rows]).mean() > 0.9
    assert "inferred" not in part.uns["domain"]


def test_other_sections_in_the_file_and_their_panels_change_no_label(tmp_path):
    seen, new = seen_and_new()
    model = parcella.fit(seen, 4)
    new.write_h5ad(tmp_path / "new.h5ad")
    seen[:, :150].copy().write_h5ad(tmp_path / "other.h5ad")
    both = parcella.read([tmp_path / "new.h5ad", tmp_path / "other.h5ad"])
    for adata in new, both:
        model.predict(adata)
    for column in "domain", "domain_confidence":
        np.testing.assert_array_equal(both.obs[column][:700], new.obs[column])


def test_genes_that_the_model_never_saw_change_no_label():
    seen, new = seen_and_new()
    model = parcella.fit(seen[:, :150].copy(), 4)
    wide, narrow = (model.predict(new[:, :n], copy=True).obs["domain"] for n in (200, 150))
    assert (wide == narrow).all()


@pytest.mark.parametrize(("batch_effect", "foreign"), [(0.8, False), (0, True)])
def test_foreign_tissue_is_called_so_and_a_strong_batch_is_not(caplog, ari, batch_effect, foreign):
    design = {"n_genes": 200, "n_domains": 4, "effect": 1.5, "batch_effect": batch_effect}
    seen = simulate_cohort([Section(900)], **design)
    new = simulate_cohort([Section(900), Section(700)], **design, random_state=int(foreign))[
        900:
    ].copy()
    parcella.fit(seen, 4).predict(new)
    assert ("unlike any that the model has seen" in caplog.text) == foreign
    assert new.obs["domain_confidence"].max() == 0 if foreign else ari(new) > 0.85


@pytest.mark.parametrize(
    "command", [["predict", "a/model.parcella"], ["run", "--use-rep", "spatial"]]
)
def test_a_run_that_makes_no_model_never_removes_one(
    layered, tmp_path, monkeypatch, capsys, command
):
    monkeypatch.chdir(tmp_path)
    layered.write_h5ad("in.h5ad")
    assert main(["run", "in.h5ad", "--domains", "4", "--out", "a"]) == 0
    before = {file: file.read_bytes() for file in Path("a").iterdir()}
    assert main([*command, "in.h5ad", "--out", "a"]) == 1
    assert "choose another output folder" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in Path("a").iterdir()} == before
