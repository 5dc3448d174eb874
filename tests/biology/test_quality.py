import json

import numpy as np
import pandas as pd
import pytest

import parcella
from parcella import biology
from parcella.biology.regions.masks import mask_from_file
from parcella.datasets import Section, simulate_cohort


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(kind, coordinates):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"objectType": "annotation"}}


def test_quality_by_hand(tissue):
    tissue.var_names = ["mt-Co1", "MT-ND1", "MTOR", *tissue.var_names[3:]]
    counts = tissue.X = tissue.X.toarray()
    counts[0] = 0
    totals = counts.sum(axis=1)
    expected = [totals, (counts > 0).sum(axis=1), counts[:, :2].sum(axis=1) / totals.clip(1)]
    np.testing.assert_allclose(biology.quality(tissue).T, expected, rtol=1e-6)


@pytest.mark.parametrize("damage", ["counts", "mitochondrial"])
def test_a_damaged_strip_is_flagged_and_a_shallow_layer_is_not(tissue, damage):
    tissue.var_names = ["MT-CO1", *tissue.var_names[1:]]
    counts, rng = tissue.X.toarray().astype(int), np.random.default_rng(0)
    strip = np.abs(tissue.obsm["spatial"][:, 0] - 1500) < 200
    shallow = (tissue.obs["domain"] == "Layer 4").to_numpy() | (strip & (damage == "counts"))
    counts[shallow] = rng.binomial(counts[shallow], 0.25)
    counts[strip, 0] += 300 * (damage == "mitochondrial")
    tissue.X, tissue.obs["domain"] = counts, tissue.obs["domain"].astype(str).mask(strip, "Fold")
    flagged = biology.domain_quality(tissue).query("flagged")
    assert list(flagged["domain"]) == ["Fold"]
    assert damage in flagged["reason"].iloc[0]


def test_shallow_white_matter_is_not_flagged(cortex):
    table = biology.domain_quality(cortex).set_index("domain")
    assert table.loc["Layer1", "counts"] < table["counts"].median() / 2
    assert not table["flagged"].any()


@pytest.mark.parametrize("wrap", [list, lambda x: {"type": "FeatureCollection", "features": x}])
def test_polygons_with_holes_mask_one_section_in_its_images_pixels(tmp_path, wrap):
    cohort = simulate_cohort([Section(300), Section(300)], n_genes=5)
    cohort.uns["spatial"]["S2"]["metadata"]["source_image_scalef"] = 2.0
    ring = feature("Polygon", [box(0, 0, 3000, 3000), box(1000, 1000, 2000, 2000)])
    path = tmp_path / "folds.geojson"
    path.write_text(json.dumps(wrap([ring, feature("Point", [1, 1])])))
    points = cohort.obsm["spatial"]
    covered = (points <= 1500).all(axis=1) & ~(np.abs(points - 750) < 250).all(axis=1)
    expected = ~(covered & (cohort.obs["section"] == "S2"))
    np.testing.assert_array_equal(biology.polygon_mask(cohort, path, "S2"), expected)
    with pytest.raises(parcella.InputError, match="Name the section"):
        biology.polygon_mask(cohort, path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y", "GeoJSON"),
        ("[1]", "GeoJSON"),
        ("[]", "no polygon"),
        (json.dumps(feature("Polygon", [box(0, 0, 9, 9)])), "cover no spot"),
    ],
)
def test_unusable_regions_name_the_cause(tissue, tmp_path, content, message):
    (tmp_path / "folds.geojson").write_text(content)
    with pytest.raises(parcella.InputError, match=message):
        biology.polygon_mask(tissue, tmp_path / "folds.geojson")


def test_a_table_lists_the_spots_to_mask(tissue, tmp_path):
    tissue.obs_names = ["-1", "007", *tissue.obs_names[2:]]
    path = tmp_path / "mask.csv"
    parcella.io.write_csv(pd.DataFrame({"spot": ["007", "-1"]}), path)
    assert np.flatnonzero(~mask_from_file(tissue, path)).tolist() == [0, 1]
    with pytest.raises(parcella.InputError, match="1 of its ids, such as '-1', are no spots"):
        mask_from_file(tissue[1:], path)
