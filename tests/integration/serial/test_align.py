import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

import parcella
from parcella.datasets import Section, simulate_cohort

SPACING = 100 * np.sqrt(3)  # each section has a third of the spots, which are 100 µm apart


def errors(study):
    return np.hypot(*(study.obsm["spatial_3d"][:, :2] - study.obsm["truth"]).T) / SPACING


def table(study):
    return study.uns["alignment"]["sections"].set_index("section")


@pytest.mark.parametrize("seed", range(4))
def test_sections_come_back_from_any_turn_shift_and_mirroring(series, move, seed):
    study, rng = series(), np.random.default_rng(seed)
    degrees, mirrored = rng.uniform(-170, 170, 2), [seed % 2 == 1, seed > 1]
    for name, turn, flip in zip("bc", degrees, mirrored, strict=True):
        move(study, name, turn, flip, shift=rng.normal(0, 1e5) + 1j * rng.normal(0, 1e5))
    given = study.obsm["spatial"].copy()
    parcella.align(study, z=20)
    assert errors(study).max() < 1
    assert np.array_equal(study.obsm["spatial"], given)
    assert np.array_equal(study.obsm["spatial_3d"][:, 2], 20 * study.obs["section"].cat.codes)
    assert table(study)["mirrored"].tolist() == [False, *mirrored]
    assert table(study)["joined"].tolist() == [False, True, True]
    undone = np.where(mirrored, degrees, -degrees)
    assert table(study)["degrees"][1:].to_numpy() == pytest.approx(undone, abs=3)
    last = study[study.obs["section"] == "c"].obsm
    assert np.allclose(pdist(last["spatial_3d"]), pdist(last["truth"]))


def test_sections_that_overlap_in_part_are_not_drawn_over_each_other(series, move):
    study = series("ab")
    x, first = study.obsm["truth"][:, 0], study.obs["section"] == "a"
    study = study[np.where(first, x < np.quantile(x, 0.7), x > np.quantile(x, 0.3))].copy()
    move(study, "b", 100, mirrored=True)
    parcella.align(study)
    assert errors(study).max() < 1
    assert table(study).at["b", "overlap"] == pytest.approx(4 / 7, abs=0.07)


@pytest.mark.parametrize("torn", "ab")
def test_a_torn_piece_is_put_back_in_either_section(series, move, torn):
    study = series("ab")
    x = study.obsm["truth"][:, 0]
    move(
        study,
        (x > np.quantile(x, 0.65)) & (study.obs["section"] == torn).to_numpy(),
        50,
        shift=3000,
    )
    move(study, "b", 200, mirrored=True)
    parcella.align(study)
    assert np.quantile(errors(study), 0.95) < 1
    assert table(study)["moved_pieces"].to_dict() == {"a": 0, "b": 0} | {torn: 1}


def test_pieces_that_lie_apart_in_every_section_stay_so(series, move):
    study = series("ab")
    x = study.obsm["truth"][:, 0]
    study = study[abs(x - np.median(x)) > 400].copy()
    move(study, "b", 70)
    parcella.align(study)
    assert errors(study).max() < 1
    assert not table(study)["moved_pieces"].any()


def test_a_warp_undoes_stretching_and_leaves_a_straight_section(series, move):
    study = series("ab")
    assert errors(parcella.align(study, warp=True, copy=True)).mean() < 0.3
    second = (study.obs["section"] == "b").to_numpy()
    x, y = (study.obsm["truth"][second] - study.obsm["truth"].mean(axis=0)).T
    study.obsm["spatial"][second] += np.column_stack([0.1 * x, 300 * np.cos(x / 1200) - 0.05 * y])
    rigid, bent = (
        errors(parcella.align(study, warp=warp, min_agreement=0, copy=True))[second].mean()
        for warp in (False, True)
    )
    assert bent < 0.6 * rigid
    assert rigid > 1


def test_mirroring_can_be_forbidden(series, move):
    study = series("ab")
    move(study, "b", 0, mirrored=True)
    parcella.align(study, mirror=False, min_agreement=0)
    assert not table(study)["mirrored"].any()
    assert errors(study).max() > 5


def test_a_stray_section_is_named_and_the_series_goes_on_past_it(series, move, caplog):
    study, rng = series(), np.random.default_rng(0)
    stray = np.flatnonzero(study.obs["section"] == "b")
    # The same tissue in blocks that are shuffled: it has a pattern, and it is another.
    blocks, within = np.divmod(study.obsm["truth"][stray], 800)
    codes, places = pd.factorize(blocks @ [1, 1j])
    places = rng.permutation(places)[codes]
    study.obsm["spatial"][stray] = np.column_stack([places.real, places.imag]) * 800 + within
    move(study, "c", 120)
    parcella.align(study)
    assert table(study)["stack"].tolist() == [1, 2, 1]
    assert table(study)["previous"].tolist() == ["", "a", "a"]
    assert np.delete(errors(study), stray).max() < 1
    assert "Section 'b' does not fit on 'a', and is not joined" in caplog.text
    parcella.find_domains(study, 5, spatial_key="spatial_3d")
    assert "across sections (a with c)" in " ".join(study.uns["domain"]["inferred"])
    parcella.align(study, min_agreement=0)
    assert table(study)["stack"].tolist() == [1, 1, 1]


def test_sections_without_a_pattern_are_not_joined():
    study = simulate_cohort([Section(400), Section(400)], n_genes=60)
    study.obsm["spatial"] = np.random.default_rng(0).permutation(study.obsm["spatial"])
    parcella.align(study)
    assert not table(study)["joined"].any()


def test_sections_of_different_scales_meet_in_microns(series, move):
    study = series("ab")
    study.obsm["spatial"] /= np.where(study.obs["section"] == "a", 2, 0.5)[:, None]
    scales = {"a": 2, "b": 0.5}
    study.uns["spatial"] = {
        k: {"scalefactors": {"microns_per_pixel": v}} for k, v in scales.items()
    }
    parcella.align(study, z=10)
    assert errors(study).max() < 1
    assert study.uns["alignment"]["unit"] == "µm"


def test_masked_spots_move_along_and_an_empty_section_joins_nothing(series, move):
    study = series()
    study.obs["keep"] = (np.arange(study.n_obs) % 10 > 0) & (study.obs["section"] != "b")
    move(study, "c", 45, shift=5000)
    parcella.align(study, z=10, mask="keep")
    assert errors(study).max() < 1
    assert table(study)["stack"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("options", "heights"),
    [
        ({"z": [0, 5, 30]}, {"a": 0, "b": 5, "c": 30}),
        ({"z": 10, "order": list("cab")}, {"c": 0, "a": 10, "b": 20}),
        ({"z": {"a": 7, "b": -1, "c": 3}}, {"b": -1, "c": 3, "a": 7}),
        ({"z": "depth"}, {"b": 1, "a": 2, "c": 10}),
    ],
)
def test_order_and_heights_come_from_the_arguments(series, options, heights):
    study = series()[::3].copy()
    study.obs["depth"] = study.obs["section"].map({"a": "2", "b": "1", "c": "10"})
    parcella.align(study, **options)
    assert list(table(study)["z"].items()) == list(heights.items())
    assert study.obsm["spatial_3d"][:, 2].tolist() == study.obs["section"].map(heights).tolist()


def test_heights_come_from_the_third_coordinate_and_else_are_said_to_be_unknown(series):
    study = series("ab")[::2].copy()
    assert "No z was given" in " ".join(
        parcella.align(study, copy=True).uns["alignment"]["inferred"]
    )
    z = np.where(study.obs["section"] == "a", 40, 15)
    study.obsm["spatial"] = np.column_stack([study.obsm["spatial"], z])
    parcella.align(study)
    assert list(table(study)["z"].items()) == [("b", 15), ("a", 40)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"z": 0}, "must be positive"),
        ({"z": [1, 2]}, "2 values, but there are 3"),
        ({"z": [1, 2, 1]}, "share their z"),
        ({"z": {"a": 1, "b": 2}}, "for section 'c'"),
        ({"z": "section"}, "must be a number"),
        ({"z": "annotation"}, "several values"),
        ({"z": "height"}, "no column 'height'"),
        ({"order": list("abb")}, "each of the sections"),
        ({"min_agreement": 65}, "from 0 to 1"),
        ({"library_key": False}, "two or more sections"),
        ({"spatial_key": "spatial_3d"}, "original coordinates"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(series, options, message):
    study = series()
    with pytest.raises(parcella.InputError, match=message):
        parcella.align(study, **options)
    assert "spatial_3d" not in study.obsm
    assert "alignment" not in study.uns


def test_real_neighbours_regain_their_layers_and_another_donor_is_not_joined(shared_data, move):
    study = parcella.read([shared_data / "dlpfc" / f"151{n}.h5ad" for n in (673, 674, 510)])
    move(study, "151674", 130, mirrored=True)
    parcella.align(study)
    assert table(study)["joined"].tolist() == [False, True, False]
    first, second = (study[study.obs["section"] == name] for name in ("151673", "151674"))
    below = KDTree(first.obsm["spatial_3d"][:, :2]).query(second.obsm["spatial_3d"][:, :2])[1]
    assert (
        first.obs["annotation"].to_numpy()[below] == second.obs["annotation"].to_numpy()
    ).mean() > 0.84


def test_a_real_section_finds_a_thinned_part_of_itself(shared_data, move):
    whole = anndata.read_h5ad(shared_data / "merfish_hypothalamus" / "bregma_-0.09.h5ad")
    points = whole.obsm["truth"] = whole.obsm["spatial"].copy()
    kept = (points[:, 0] > np.quantile(points[:, 0], 1 / 3)) & (np.arange(len(points)) % 2 == 0)
    study = anndata.concat([whole, whole[kept]], label="section", index_unique="-")
    move(study, "1", 250, mirrored=True)
    parcella.align(study)
    assert errors(study).max() * SPACING < np.median(KDTree(points).query(points, [2])[0])
