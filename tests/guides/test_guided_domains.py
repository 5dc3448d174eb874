import anndata
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella.cli import main
from parcella.clustering.guidance import following, landmarks
from parcella.clustering.guidance.spot_profiles import Spots
from parcella.core.errors import InputError
from parcella.datasets import Section, simulate, simulate_cohort


def test_a_few_spots_name_every_domain(layered, clicks, right):
    layered.obs["strokes"] = given = clicks(layered)
    parcella.find_domains(layered, guide="strokes")
    assert right(layered) > 0.95
    assert list(layered.obs["domain"].cat.categories) == list(given.cat.categories)
    assert layered.obs["domain_guide"].equals(given)
    assert layered.obs["domain_contradicted"].isna().all()
    assert layered.obs["strokes"].equals(given)


@pytest.mark.parametrize("method", [parcella.HAST(epochs=5), parcella.GCAST(epochs=5)])
def test_the_networks_follow_a_guide_too(method, layered, clicks, right):
    parcella.find_domains(layered, 4, guide=clicks(layered), method=method)
    assert right(layered) > 0.8


def test_a_guide_on_one_section_labels_the_others(clicks, right):
    study = simulate_cohort([Section(400)] * 3, n_genes=120, n_domains=4, effect=1.5)
    first = study.obs["section"] == study.obs["section"].iloc[0]
    study = study[np.random.default_rng(0).permutation(study.n_obs)].copy()
    study.obs["keep"] = np.arange(study.n_obs) % 20 > 0
    parcella.find_domains(study, guide=clicks(study[first[study.obs_names]]), mask="keep")
    assert right(study[study.obs["keep"]]) > 0.93
    assert study.obs["domain"].isna().equals(~study.obs["keep"])


@pytest.mark.parametrize("whole", [True, False])
def test_tissue_that_only_another_section_has(whole, clicks, caplog):
    """Beside known tissue it is a new domain. By itself, it could be another patient's."""
    names = [f"Layer {number}" for number in range(1, 5)]
    sections = [Section(400, missing=names[3:]), Section(400, missing=names[:3] * whole)]
    study = simulate_cohort(sections, n_genes=120, n_domains=4, effect=1.5)
    guide = clicks(study[study.obs["section"].cat.codes == 0])
    parcella.find_domains(study, guide=guide)
    unknown = study.obs[study.obs["annotation"] == "Layer 4"]
    assert ("is unlike that of the guided sections" in caplog.text) == whole
    if whole:
        assert unknown["domain_confidence"].mean() < 0.2
        parcella.find_domains(study, 4, guide=guide)
    assert (study.obs["domain"][unknown.index] == "1").mean() > 0.9


def test_an_aligned_stack_follows_the_guide_of_one_section(clicks, right):
    study = simulate_cohort([Section(400)] * 3, n_genes=120, n_domains=4, effect=1.5)
    parcella.align(study)
    guide = clicks(study[study.obs["section"].cat.codes == 1])
    parcella.find_domains(study, guide=guide, spatial_key="spatial_3d")
    assert right(study) > 0.9


def test_workers_give_the_same_labels(clicks, monkeypatch):
    monkeypatch.setattr(following, "SAMPLED_SPOTS", 300)
    study = simulate_cohort([Section(300)] * 2, n_genes=60, n_domains=3, effect=1.5)
    here = parcella.find_domains(study, guide=clicks(study), copy=True)
    with Client(processes=False, n_workers=2, dashboard_address=None) as client:
        parcella.find_domains(study, guide=clicks(study), client=client)
    assert study.obs["domain"].equals(here.obs["domain"])


def test_three_dimensions(clicks, right):
    rng = np.random.default_rng(0)
    points = rng.random((900, 3))
    truth = (points[:, 2] * 3).astype(int)
    counts = rng.poisson(rng.gamma(2, 1, (3, 40))[truth]).astype(np.float32)
    volume = anndata.AnnData(counts, obsm={"spatial": points})
    volume.obs["annotation"] = pd.Categorical.from_codes(truth, ["low", "middle", "high"])
    parcella.find_domains(volume, guide=clicks(volume))
    assert right(volume) > 0.93
    assert "z" in volume.uns["domain"]["suggestions"]


def test_spots_outside_the_sample_are_labelled_as_well(layered, clicks, right, monkeypatch):
    monkeypatch.setattr(following, "SAMPLED_SPOTS", 200)
    parcella.find_domains(layered, guide=clicks(layered))
    assert right(layered) > 0.9


def test_marker_genes_guide_without_any_drawing(layered, right, caplog):
    counts = layered.to_df()
    counts["Flat"] = np.random.default_rng(0).poisson(counts.sum(axis=1) / 500)
    layered = anndata.AnnData(
        counts.astype(np.float32),
        layered.obs,
        layered.var.reindex(counts.columns),
        obsm=layered.obsm,
    )
    genes = layered.var.groupby("marker_of", observed=True).groups
    markers = {name: list(own[:3]) for name, own in genes.items() if name}
    parcella.find_domains(layered, guide=markers | {"Absent": ["Flat"]})
    assert right(layered) > 0.93
    assert "'Absent' has no guided spot" in caplog.text
    assert parcella.evaluate(layered).loc["all", "n_spots"] == layered.n_obs


@pytest.mark.parametrize("n_domains", [4, None])
@pytest.mark.parametrize("missing", [["Layer 4"], ["Layer 1", "Layer 3"]])
def test_undescribed_tissue_gets_numbered_domains(layered, clicks, ari, missing, n_domains):
    parcella.find_domains(layered, n_domains, guide=clicks(layered, without=missing))
    found = layered.obs.groupby("annotation", observed=True)["domain"].agg(
        lambda own: own.mode()[0]
    )
    assert sorted(found[missing]) == ["1", "2"][: len(missing)]
    assert ari(layered) > 0.85
    assert "does not describe" in " ".join(layered.uns["domain"]["inferred"])


def test_numbers_that_the_guide_uses_are_skipped(layered, clicks):
    guide = clicks(layered, without=["Layer 4"]).dropna().cat.codes + 1
    parcella.find_domains(layered, 4, guide=guide)
    assert list(layered.obs["domain"].cat.categories) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("seed", range(8))
def test_any_guide_is_kept_and_gives_the_number_asked_for(seed):
    rng = np.random.default_rng(seed)
    adata = simulate(n_spots=int(rng.choice([30, 200])), n_genes=40, n_domains=3, random_state=seed)
    spots = rng.choice(adata.obs_names, rng.choice([1, 5, adata.n_obs - 6]), replace=False)
    guide = pd.Series(rng.choice(list("abcde"), len(spots)), spots)
    k = guide.nunique() + int(rng.integers(7))
    parcella.find_domains(adata, k, guide=guide)
    assert adata.obs["domain"].nunique() == k
    assert adata.obs["domain"][spots].tolist() == guide.tolist()
    assert adata.obs["domain_confidence"].between(0, 1).all()


def test_a_whole_annotation_is_kept(layered, right):
    parcella.find_domains(layered, guide="annotation")
    assert right(layered) == 1
    with pytest.raises(InputError, match="but the guided ones"):
        parcella.evaluate(layered)
    for k, cause in (3, "the guide names 4"), (5, "leaves 0 spots"), ([4, 2], "one number"):
        with pytest.raises(InputError, match=cause):
            parcella.find_domains(layered, k, guide="annotation")


def test_a_wrong_spot_keeps_its_label_and_is_listed(layered, clicks, right):
    guide = clicks(layered, 6)
    guide[wrong := guide[guide == "Layer 1"].index[0]] = "Layer 4"
    parcella.find_domains(layered, guide=guide)
    assert layered.obs["domain_contradicted"].dropna().to_dict() == {wrong: "Layer 1"}
    assert layered.obs.loc[wrong, "domain"] == "Layer 4"
    assert layered.obs.loc[wrong, "domain_confidence"] < following.CONTRADICTED
    assert right(layered) > 0.95


def test_the_first_suggestion_lies_in_the_tissue_without_a_guide(layered, clicks):
    parcella.find_domains(layered, 3, guide=clicks(layered, 8, without=["Layer 4"]))
    suggestions = layered.uns["domain"]["suggestions"]
    assert layered.obs["annotation"][suggestions.index[0]] == "Layer 4"
    assert suggestions.index.is_unique
    np.testing.assert_allclose(suggestions[["x", "y"]], layered[suggestions.index].obsm["spatial"])


def test_another_guide_reuses_the_embedding_and_none_forgets_it(layered, clicks, monkeypatch):
    parcella.find_domains(layered, guide=clicks(layered))
    fresh = parcella.find_domains(layered, guide=clicks(layered, seed=1), key_added="b", copy=True)
    monkeypatch.delattr(parcella.Adaptive, "embed")
    parcella.find_domains(layered, guide=clicks(layered, seed=1))
    assert layered.obs["domain"].equals(fresh.obs["b"])
    parcella.find_domains(layered, 4)
    assert not {"domain_guide", "domain_contradicted"} & set(layered.obs)
    assert parcella.evaluate(layered).loc["all", "n_spots"] == layered.n_obs


def test_scores_leave_out_the_guided_spots(layered, clicks):
    guide = clicks(layered, 20).cat.rename_categories(list("abcd"))
    guide[guide.dropna().index[::5]] = "a"
    parcella.find_domains(layered, 4, guide=guide)
    scores, rest = parcella.evaluate(layered, "annotation").loc["all"], layered.obs[guide.isna()]
    assert scores["n_spots"] == len(rest)
    assert scores["ari"] == pytest.approx(adjusted_rand_score(rest["annotation"], rest["domain"]))


def test_votes_are_those_of_kernel_ridge_regression(monkeypatch):
    monkeypatch.setattr(landmarks, "OUTVOTED", np.inf)
    rng = np.random.default_rng(0)
    spots, labels = (
        Spots(rng.random((30, 5)), rng.random((30, 2)), np.arange(30) % 2),
        np.arange(30) % 3,
    )
    alike = Matern(1, nu=0.5)(spots.profiles)
    near = Matern(landmarks.REACH, nu=0.5)(spots.places) * (spots.frames[:, None] == spots.frames)
    kernel = landmarks.ALIKE * alike + near * (landmarks.NEAR + landmarks.BOTH * alike)
    ridge = KernelRidge(alpha=landmarks.NOISE, kernel="precomputed")
    expected = ridge.fit(kernel[1:, 1:], np.eye(3)[labels[1:]] - 1 / 3).predict(kernel[:1, 1:])
    others = landmarks.Landmarks.fit(spots[1:], labels[1:], 3)
    np.testing.assert_allclose(others.votes(spots[:1]).T, expected, atol=1e-4)
    left_out = landmarks.Landmarks.fit(spots, labels, 3).left_out
    np.testing.assert_allclose(left_out[:, 0], expected[0], atol=1e-4)


def test_the_command_reports_on_its_guide_and_saves_it_as_a_model(clicks, right, tmp_path):
    study = simulate_cohort([Section(400)] * 2, n_genes=120, n_domains=4, effect=1.5)
    study.obs["annotation"] = study.obs["annotation"].cat.rename_categories({"Layer 4": "<b>4"})
    first, second = (study[study.obs["section"].cat.codes == i].copy() for i in range(2))
    guide = clicks(first, 6).dropna()
    guide[wrong := guide[guide == "Layer 1"].index[0]] = "<b>4"
    guide.rename_axis("Barcode").to_csv(tmp_path / "loupe.csv")
    first.write_h5ad(tmp_path / "one.h5ad")
    out, part = tmp_path / "out", f"S1={tmp_path / 'loupe.csv'}"
    assert not main(["run", str(tmp_path / "one.h5ad"), "--out", str(out), "--guide", part])

    assert pd.read_csv(out / "contradicted.csv", dtype=str)["spot"].tolist() == [wrong]
    page = (out / "report.html").read_text("utf-8")
    assert "A guide named 4 domains by 24 labelled spots" in page
    assert "The embedding was divided" not in page
    assert "<b>4" not in page
    assert f"<td>{pd.read_csv(out / 'suggestions.csv', dtype=str)['spot'][0]}</td>" in page
    assert parcella.evaluate(anndata.read_h5ad(out / "result.h5ad")).loc["all", "n_spots"] == (
        first.n_obs - 24
    )
    parcella.load(out / "model.parcella").predict(second)
    assert right(second) > 0.9


@pytest.mark.parametrize("other", ["A1", "E1"])
def test_confidence_falls_in_another_patient(shared_data, other):
    study = parcella.read([shared_data / "her2st" / f"{name}.h5ad" for name in ("H1", other)])
    first = (study.obs["section"] == "H1").to_numpy()
    alone, new = study[first].copy(), study[~first].copy()
    parcella.fit(alone, guide="annotation").predict(new)
    parcella.find_domains(study, guide=alone.obs["annotation"])
    assert new.obs["domain_confidence"].mean() < 0.2
    assert study.obs["domain_confidence"][~first].mean() < 0.35


def test_real_strokes_beat_the_unguided_domains(shared_data):
    adata = anndata.read_h5ad(shared_data / "dlpfc" / "151674.h5ad")
    parcella.find_domains(adata, guide=shared_data / "scribbles" / "151674.csv")
    assert adata.obs["domain"].nunique() == 7
    assert parcella.evaluate(adata, "annotation").loc["all", "ari"] > 0.7
