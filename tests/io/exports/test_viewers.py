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


def renamed(tissue, ids, **columns):
    adata = labelled(tissue.anndata())
    adata.obs = adata.obs.assign(original_id=ids, **columns)
    return adata


def random_ids(letters, length):
    return ["".join(row) for row in np.random.default_rng(0).choice(list(letters), (24, length))]


@pytest.mark.parametrize(
    ("form", "well"),
    [("{}-1_2", 1), ("S_1_{}-1", 1), ("{}-1-front", 1), ("{}.1", 1), ("{}_2", 1), ("{}-3", 3)],
)
def test_loupe_gets_barcodes_without_what_merging_added(tissue, tmp_path, form, well):
    barcodes = random_ids("ACGT", 16)
    parcella.io.export(renamed(tissue, list(map(form.format, barcodes))), tmp_path)
    written = pd.read_csv(tmp_path / "loupe_section.csv")["Barcode"]
    assert list(written) == [f"{barcode}-{well}" for barcode in barcodes]


@pytest.mark.parametrize("kept", ["column", "bytes", "prefixed", "numbers"])
def test_xenium_explorer_gets_xeniums_ids(tissue, tmp_path, kept):
    ids = [f"{name}-1" for name in random_ids("abcdefghijklmnop", 8)]
    ids = list(range(1, 25)) if kept == "numbers" else ids
    names, columns = list(map(str, range(24))), {"cell_id": ids}
    if kept == "bytes":
        columns = {"cell_id": [name.encode() for name in ids]}
    if kept == "prefixed":
        names, columns = [f"lung_{name}_2" for name in ids], {}
    if kept == "numbers":
        columns |= {"control_probe_counts": 0, "control_codeword_counts": 0}
    (file,) = parcella.io.export(renamed(tissue, names, **columns), tmp_path)
    assert list(pd.read_csv(file)["cell_id"]) == ids[1:]


def test_every_export_that_is_skipped_gets_a_line(tissue, tmp_path, caplog):
    adata = renamed(tissue, random_ids("ACGT", 16)[:6] * 4, section=["a"] * 18 + ["empty"] * 6)
    adata.obs.loc[adata.obs["section"] == "empty", "domain"] = np.nan
    with caplog.at_level("INFO", "parcella"):
        assert [file.name for file in parcella.io.export(adata, tmp_path)] == ["qupath_a.geojson"]
    assert [line for line in caplog.messages if line.startswith("No ")] == [
        "No Loupe Browser file for a: ids repeat, as in several sections read as one.",
        "No Xenium Explorer file for a: the ids are not those of Xenium cells.",
        *(
            f"No {viewer} file for empty: no spot has a domain."
            for viewer in ("Loupe Browser", "Xenium Explorer", "QuPath")
        ),
    ]


def test_the_sheets_columns_follow_the_fixed_ones(tissue, tmp_path):
    tissue.anndata().write_h5ad(tmp_path / "a.h5ad")
    (tmp_path / "s.csv").write_text("path,name,patient,arm\na.h5ad,a,P1,drug\na.h5ad,b,P2,\n")
    table = parcella.io.domain_table(labelled(parcella.read(tmp_path / "s.csv")))
    assert list(table) == ["spot", "section", "x", "y", "domain", "confidence", "patient", "arm"]
    assert list(table["patient"]) == ["P1"] * 24 + ["P2"] * 24
