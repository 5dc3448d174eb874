import json

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import parcella
from parcella.adapters.intake import take_in
from parcella.adapters.schema import Source
from parcella.core.errors import InputError
from parcella.io.guides.guide_parts import read_guide


def grid(sections=("s",)):
    """Sections of 10 × 10 spots, 10 apart, in which the spot "x_y" lies at (10 x, 10 y)."""
    x, y = np.tile(np.indices((10, 10)).reshape(2, -1), len(sections))
    ids = [f"{a}_{b}" for a, b in zip(x, y, strict=True)]
    obs = pd.DataFrame({"section": np.repeat(sections, 100), "original_id": ids})
    obs.index = ids if len(sections) == 1 else (obs["section"] + ":" + obs["original_id"]).tolist()
    counts = np.random.default_rng(0).poisson(5, (len(x), 12)).astype(np.float32)
    var = pd.DataFrame(index=[f"Gene{i}" for i in range(12)])
    return AnnData(counts, obs, var, obsm={"spatial": np.column_stack([x, y]) * 10.0})


def read(guide, adata=None, **source):
    adata = grid() if adata is None else adata
    intake = take_in(adata, Source(**source))
    found = read_guide(guide, intake)
    ids = adata.obs_names[intake.study.rows]
    return {ids[row]: found.names[found.labels[row]] for row in np.flatnonzero(found.labels >= 0)}


def drawn(tmp_path, *shapes):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": kind, "coordinates": coordinates},
            "properties": {"classification": {"name": name}} if isinstance(name, str) else name,
        }
        for name, kind, coordinates in shapes
    ]
    path = tmp_path / "drawn.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def box(low, high):
    return [[[low, low], [high, low], [high, high], [low, high], [low, low]]]


TWO = {"0_1": "Tumour", "5_5": "T cell zone"}


@pytest.mark.parametrize(
    "content",
    [
        "Barcode,My regions\n0_1,Tumour\n0_2,\n5_5,T cell zone\n",
        "cell_id,group,color\n0_1,Tumour,#ff0000\n5_5,T cell zone,#00ff00\n",
        "\ufeffDrawn today;;\r\n\r\nSpot;Label;Who\r\n0_1; Tumour ;me\r\n5_5;T cell zone;me\r\n",
        ",strokes\n0_1,Tumour\n0_2,NA\n5_5,T cell zone\n",
        "spot,x,y,label\n0_1,7,7,Tumour\n5_5,8,8,T cell zone\n",
        "x,y,label\n1,11,Tumour\n52,49,T cell zone\n",
        "Barcode,a\n0_1,Tumour\n0_1,Tumour\n5_5,T cell zone\n3_3,Tumour\n3_3,Fat\n",
        "#Selection names: Tumour, T cell zone\n#Areas (µm^2): 1, 2\nSelection,X,Y,Class,Color\n"
        + "".join(f"Tumour,{x},{y},Unclassified,#c\n" for x, y in [(-3, 7), (3, 7), (0, 14)])
        + "".join(f"T cell zone,{x},{y},Unclassified,#c\n" for x, y in box(45, 55)[0]),
    ],
)
def test_tables_as_they_are_saved_give_the_same_guide(tmp_path, content):
    (path := tmp_path / "guide.csv").write_text(content, encoding="utf-8")
    assert read(path) == read(str(path)) == TWO


def test_objects_give_the_same_guide(tmp_path):
    series = pd.Series(TWO, name="mine")
    table = series.rename_axis("Barcode").reset_index()
    table.to_excel(tmp_path / "guide.xlsx", index=False)
    table.to_parquet(tmp_path / "guide.parquet")
    adata = grid()
    adata.obs["mine"] = series
    for guide in "mine", series, series.to_frame(), table, *tmp_path.iterdir():
        assert read(guide, adata) == TWO


def test_a_selection_of_xenium_explorer_has_its_own_name_and_not_its_cells_clusters(tmp_path):
    for number, (spot, name) in enumerate(TWO.items()):
        (tmp_path / f"{number}_cells_stats.csv").write_text(
            f"#Selection name: {name}\n#Area (µm^2): 12.5\n"
            f"Cell ID,Cluster,Transcripts,Area (µm^2)\n{spot},Cluster 4,120,33.1\n",
            encoding="utf-8",
        )
    assert read(list(tmp_path.iterdir())) == TWO


def test_barcodes_are_found_under_what_merging_added():
    adata = grid()
    barcodes = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (100, 16))]
    adata.obs_names = [f"front_{barcode}-1_2" for barcode in barcodes]
    del adata.obs["original_id"]
    assert read(pd.Series({f"{barcodes[7]}-1": "a"}), adata) == {adata.obs_names[7]: "a"}


def test_ids_that_repeat_between_sections_need_their_section(tmp_path):
    study, guide = grid(["a", "b"]), pd.Series({"0_1": "Tumour"})
    table = pd.DataFrame({"spot": ["0_1", "0_1"], "section": ["b", "a"], "label": ["x", "y"]})
    assert read({"b": guide}, study) == {"b:0_1": "Tumour"}
    assert read(table, study) == {"a:0_1": "y", "b:0_1": "x"}
    assert read({"b": table}, study) == {"b:0_1": "x"}
    for ambiguous in guide, drawn(tmp_path, ("a", "Point", [0, 0])):
        with pytest.raises(InputError, match="name the guide's section"):
            read(ambiguous, study)
    with pytest.raises(InputError, match="no section 'c'"):
        read({"c": guide}, study)


def test_polygons_lines_and_points_take_the_spots_under_them(tmp_path, caplog):
    path = drawn(
        tmp_path,
        ("Duct", "Polygon", box(5, 15)),
        ("Stroma", "Polygon", box(-5, 25)),
        ("Layer", "LineString", [[49, 72], [71, 72]]),
        ({"classification": {"names": ["Tumor", "Positive"]}}, "MultiPoint", [[91, 2], [88, 33]]),
        ({"name": "Speck"}, "Polygon", box(41, 43)),
        ("Region*", "Polygon", box(-5, 95)),
        ({}, "Point", [90, 90]),
        ("Layer", "Point", [900, 900]),
    )
    expected = {f"{x}_{y}": "Stroma" for x in range(3) for y in range(3)}
    expected |= {"1_1": "Duct", "4_4": "Speck", "9_0": "Tumor: Positive", "9_3": "Tumor: Positive"}
    assert read(path) == expected | dict.fromkeys(["5_7", "6_7", "7_7"], "Layer")
    assert "2 of the 8 shapes in drawn.geojson have no class" in caplog.text
    assert "1 of the guide's 6 shapes miss the tissue" in caplog.text


def test_drawings_are_in_the_pixels_of_their_sections_image(tmp_path):
    study = grid(["a", "b"])
    study.uns["spatial"] = {"b": {"metadata": {"to_pixels": 4.0}}}
    path = drawn(tmp_path, ("x", "Point", [80, 40]))
    assert read({"a": path, "b": str(path)}, study) == {"a:8_4": "x", "b:2_1": "x"}


def test_the_exports_of_a_run_read_back_as_guides(layered, tmp_path):
    parcella.find_domains(layered, 4)
    parcella.io.write_csv(parcella.io.domain_table(layered), tmp_path / "domains.csv")
    parcella.io.write_qupath(layered, tmp_path / "outlines.geojson")
    for path in tmp_path.iterdir():
        assert read(path, layered) == layered.obs["domain"].to_dict()


@pytest.mark.parametrize(
    ("names", "expected", "line"),
    [
        (["Tumour", "tumour ", "Tumour"], ["Tumour"] * 3, "one name as 'Tumour' and 'tumour'"),
        (["Layer 1", "layer_1", "Layer 1"], ["Layer 1"] * 3, "spells one name"),
        (["Tumor core", "Tumour core"], None, "two spellings of one name"),
        (["Fat", "Unassigned", " "], ["Fat"], "'Unassigned' was taken to mean no label"),
        ([1.0, 2.0, np.nan], ["1", "2"], None),
        (["CD4+", "CD4-", "L2/3", "L23", "1_1", "11", "Layer I", "Layer II"], None, None),
        (["Anterior", "Posterior", "VISp", "VISpl", "Region 10", "Region 11"], None, None),
    ],
)
def test_spellings(names, expected, line, caplog):
    guide = pd.Series(names, [f"0_{y}" for y in range(len(names))])
    assert list(read(guide).values()) == (expected or names)
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert [line in warning for warning in warnings] == [True] * bool(line)


def test_spots_that_are_not_there_or_masked_get_a_line(caplog):
    adata = grid()
    adata.obs["keep"] = adata.obs_names != "5_5"
    assert read(pd.Series(TWO | {"far": "Tumour"}), adata, mask="keep") == {"0_1": "Tumour"}
    assert "1 of the guide's 3 ids, such as 'far', are no spots" in caplog.text
    assert "1 guided spots are masked" in caplog.text


def test_marker_scores_are_those_of_scanpys_steps(tmp_path, caplog):
    adata = grid()
    totals = adata.X.sum(axis=1, keepdims=True)
    logs = np.log1p(adata.X / totals * np.median(totals))
    scaled = logs / logs.std(axis=0)
    (path := tmp_path / "markers.csv").write_text('Domain,Genes\na,"GENE1, gene2"\nb,Gene3\nb,No\n')
    for guide in path, {"a": ["Gene1", "Gene2"], "b": "Gene3 No"}:
        scores = read_guide(guide, take_in(adata, Source())).marker_scores
        expected = np.column_stack([scaled[:, 1] + scaled[:, 2], scaled[:, 3]])
        np.testing.assert_allclose(scores, expected, rtol=1e-3)
    assert "1 of the guide's 4 marker genes were not measured: No." in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("g.csv", "Barcode,a\nAAAC-1,x\n", "none of the guide's ids, such as 'AAAC-1'.*'0_0'"),
        ("g.csv", "x,y,label\n5000,5000,x\n", "misses the tissue: it spans"),
        ("g.csv", "Barcode,a,b\n0_1,x,y\n", r"one column of labels, and has \['a', 'b'\]"),
        ("g.csv", "Barcode,a\n0_1,\n", "column 'a' is empty"),
        ("g.csv", "Barcode,a\n0_1,NA\n", "labels no spot"),
        ("g.csv", "Barcode,a\n", "no rows"),
        ("g.csv", "", "empty"),
        ("g.csv", None, "no such file"),
        ("g.csv", "just\nwords\n", "no header"),
        ("g.csv", "domain,gene\na,ACTB\n", "None of the guide's marker genes, such as 'ACTB'"),
        ("g.png", "", "a table .* or GeoJSON"),
        ("g.geojson", "{", "cannot be read as GeoJSON"),
        ("g.geojson", "[]", "no shape has a class"),
    ],
)
def test_bad_files_get_one_line(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause) as error:
        read(tmp_path / name)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("guide", "cause"),
    [
        ("strokes", "no column 'strokes'"),
        ("nothing", "labels no spot"),
        ("each", "300 names; the limit"),
        ({}, "labels no spot"),
        ([], "labels no spot"),
        (7, "not int"),
    ],
)
def test_bad_guides_get_one_line(guide, cause):
    adata = grid(["a", "b", "c"])
    adata.obs["nothing"], adata.obs["each"] = np.nan, np.arange(300)
    with pytest.raises(InputError, match=cause):
        read(guide, adata)
