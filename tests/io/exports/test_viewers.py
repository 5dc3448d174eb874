import json

import numpy as np
import pandas as pd
import pytest
import shapely

import parcella
from parcella.io.exports.outlines import outlines


def labelled(adata):
    adata.obs["domain"] = pd.Categorical(np.where(adata.obsm["spatial"][:, 1] < 300, "Top", "=B"))
    adata.obs.loc[adata.obs_names[0], "domain"] = np.nan
    adata.uns["domain_colors"] = ["#0000ff", "#ff8000"]
    return adata


def qupath(path):
    features = json.loads(path.read_text())["features"]
    assert {feature["properties"]["objectType"] for feature in features} == {"annotation"}
    return {
        f["properties"]["classification"]["name"]: (
            f["properties"]["classification"]["color"],
            shapely.geometry.shape(f["geometry"]),
        )
        for f in features
    }


def test_each_visium_section_gets_its_own_barcodes_and_outlines(tissue, tmp_path):
    visium = tissue.visium(tmp_path / "in")
    adata = labelled(parcella.read({"../a": visium, "b": visium}))
    adata.obsm["domain_alternatives"] = pd.DataFrame({"3": np.arange(48) % 4}, adata.obs_names)
    files = parcella.io.export(adata, tmp_path / "out")
    assert [str(file.relative_to(tmp_path / "out")) for file in files] == [
        *("loupe_.._a.csv", "qupath_.._a.geojson", "loupe_b.csv", "qupath_b.geojson")
    ]
    lines = files[0].read_text().splitlines()
    assert lines[:3] == ["Barcode,domain,domain_3", f"{tissue.ids[0]},,", f"{tissue.ids[1]},Top,1"]
    assert lines[24:] == [f"{tissue.ids[-1]},'=B,3"]
    colour, top = qupath(files[1])["Top"]
    assert colour == [255, 128, 0]
    assert np.flatnonzero(shapely.contains_xy(top, tissue.xy)).tolist() == list(range(1, 12))


def test_xenium_groups_and_outlines_in_pixels(tissue, tmp_path):
    ids = list(map(str, range(24)))
    tissue.h5(tmp_path / "cell_feature_matrix.h5", ids)
    tissue.coordinates(["x_centroid", "y_centroid"], ids, "cell_id").to_csv(tmp_path / "cells.csv")
    (tmp_path / "experiment.xenium").write_text('{"pixel_size": 0.25}')
    groups, geojson = parcella.io.export(labelled(parcella.read(tmp_path)), tmp_path / "out")
    assert groups.read_text().splitlines()[:2] == ["cell_id,group,color", "1,Top,#ff8000"]
    assert shapely.contains_xy(qupath(geojson)["=B"][1], tissue.xy[12:] * 4).all()


def test_a_plain_table_has_no_viewer(tissue, tmp_path):
    tissue.ids = [f"spot{i}" for i in range(24)]
    assert parcella.io.export(labelled(parcella.read(tissue.tables(tmp_path))), tmp_path) == []


@pytest.mark.parametrize("seed", range(3))
def test_outlines_are_valid_disjoint_and_keep_holes(seed):
    points = np.random.default_rng(seed).uniform(-1, 1, (3000, 2))
    radius = np.hypot(*points.T)
    points, labels = points[radius > 0.25], (radius[radius > 0.25] > 0.6).astype(int)
    ring, outside = outlines(np.repeat(points, seed + 1, axis=0), labels.repeat(seed + 1)).values()
    assert ring.is_valid
    assert outside.is_valid
    assert ring.intersection(outside).area < 1e-9
    assert not ring.contains(shapely.Point(0, 0))
    assert ring.area == pytest.approx(np.pi * (0.6**2 - 0.25**2), rel=0.1)
    assert (shapely.contains_xy(ring, points) == (labels == 0)).mean() > 0.99
