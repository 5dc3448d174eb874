import gzip
import json

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import parcella
from parcella.io.stores.hdf5 import read_dataset


def entry(adata):
    (only,) = adata.uns["spatial"].values()
    return only


def gzip_all(folder):
    for file in list(folder.iterdir()):
        file.with_name(file.name + ".gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()


@pytest.mark.parametrize("given", ["", "outs", "outs/filtered_feature_bc_matrix.h5"])
def test_visium_is_found_from_any_of_its_paths(tissue, tmp_path, given):
    tissue.visium(tmp_path / "brain/outs")
    adata = parcella.read(tmp_path / "brain" / given)
    tissue.check(adata)
    assert list(adata.uns["spatial"]) == ["brain"]
    assert entry(adata)["scalefactors"]["microns_per_pixel"] == pytest.approx(0.5, rel=1e-3)


def test_a_raw_matrix_is_cut_to_the_tissue_and_read_only_when_named(tissue, tmp_path):
    tissue.visium(tmp_path, "raw", in_tissue=(np.arange(24) >= 4).astype(int))
    tissue.h5(tmp_path / "filtered_feature_bc_matrix.h5")
    tissue.check(parcella.read(tmp_path))
    raw = parcella.read(tmp_path / "raw_feature_bc_matrix.h5")
    tissue.check(raw, slice(4, None))
    assert entry(raw)["metadata"]["left_out"]["spots off the tissue"] == 4


def test_geo_files_of_two_samples_in_one_folder(tissue, tmp_path):
    tissue.mtx(tmp_path, "GSM1_A_")
    tissue.positions().to_csv(
        tmp_path / "GSM1_A_tissue_positions_list.csv", index=False, header=False
    )
    (tmp_path / "GSM1_A_scalefactors_json.json").write_text('{"tissue_lowres_scalef": 0.01}')
    Image.new("RGBA", (30, 20), "red").save(tmp_path / "GSM1_A_tissue_lowres_image.png")
    tissue.h5(tmp_path / "GSM1_A_rep2_filtered_feature_bc_matrix.h5")
    moved = tissue.positions().assign(pxl_col_in_fullres=lambda t: t.pxl_col_in_fullres + 7)
    moved.to_csv(tmp_path / "GSM1_A_rep2_tissue_positions.csv", index=False)
    gzip_all(tmp_path)

    first = parcella.read(tmp_path / "GSM1_A_matrix.mtx.gz")
    tissue.check(first)
    assert entry(first)["images"]["lowres"].shape == (20, 30, 3)
    both = parcella.read(tmp_path)
    assert list(both.obs["section"].cat.categories) == ["GSM1_A", "GSM1_A_rep2"]
    np.testing.assert_allclose(both.obsm["spatial"][24:], tissue.xy + np.array([7, 0]))


def test_visium_hd_bins_and_cells(tissue, tmp_path):
    for size in 2, 8:
        folder = tmp_path / f"outs/binned_outputs/square_{size:03d}um"
        tissue.h5(folder / "filtered_feature_bc_matrix.h5")
        (folder / "spatial").mkdir()
        tissue.positions().to_parquet(folder / "spatial/tissue_positions.parquet")
        (folder / "spatial/scalefactors_json.json").write_text(json.dumps({"bin_size_um": size}))
    ids = [f"cellid_{number:09d}-1" for number in range(1, 25)]
    tissue.h5(tmp_path / "outs/segmented_outputs/filtered_feature_cell_matrix.h5", ids)
    # The extra vertex on one side moves the mean of the vertices, but not the centroid.
    square = np.array([[-2, -2], [2, -2], [2, 0], [2, 2], [-2, 2], [-2, -2]])
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [(square + xy).tolist()]},
            "properties": {"cell_id": number},
        }
        for number, xy in enumerate(tissue.xy, start=1)
    ]
    outlines = json.dumps({"type": "FeatureCollection", "features": features[::-1]}, indent=1)
    (tmp_path / "outs/segmented_outputs/cell_segmentations.geojson").write_text(outlines)
    (tmp_path / "outs/segmented_outputs/graphclust_annotated_cell_segmentations.geojson").touch()

    tissue.check(parcella.read(tmp_path))
    assert entry(parcella.read(tmp_path))["scalefactors"]["bin_size_um"] == 8
    assert entry(parcella.read(tmp_path, bin_size=2))["scalefactors"]["bin_size_um"] == 2
    tissue.check(parcella.read(tmp_path, bin_size="cells"), ids=ids)
    with pytest.raises(parcella.InputError, match=r"no bin size 16, only \[2, 8, 'cells'\]"):
        parcella.read(tmp_path, bin_size=16)


@pytest.mark.parametrize("ids", ["text", "bytes", "integers", "csv"])
def test_xenium(tissue, tmp_path, ids):
    names = list(map(str, range(1, 25))) if ids == "integers" else tissue.ids
    tissue.h5(tmp_path / "cell_feature_matrix.h5", names, controls=3)
    stored = list(map({"bytes": str.encode, "integers": int}.get(ids, str), names))
    cells = tissue.coordinates(["x_centroid", "y_centroid"], stored, "cell_id").reset_index()
    if ids == "csv":
        cells.to_csv(tmp_path / "cells.csv.gz", index=False)
    else:
        cells.to_parquet(tmp_path / "cells.parquet")
    adata = parcella.read(tmp_path)
    tissue.check(adata, ids=names)
    assert sum(entry(adata)["metadata"]["left_out"].values()) == 3


@pytest.mark.parametrize("id_column", ["", "EntityID"])
def test_merscope_ids_keep_all_their_digits(tissue, tmp_path, id_column):
    ids = [str(10**38 + number) for number in range(24)]
    counts = tissue.table().set_axis(pd.Index(ids, name="cell")).astype(float)
    counts.insert(3, "Blank-12", 5.0)
    counts.to_csv(tmp_path / "cell_by_gene.csv")
    tissue.coordinates(["center_x", "center_y"], ids, id_column).to_csv(
        tmp_path / "cell_metadata.csv"
    )
    tissue.check(parcella.read(tmp_path), ids=ids)


def test_cosmx_joins_on_field_and_cell(tissue, tmp_path):
    keys = pd.DataFrame({"fov": np.arange(24) // 8 + 1, "cell_ID": np.arange(24) % 8 + 1})
    keys["cell"] = [f"c_1_{fov}_{cell}" for fov, cell in keys.to_numpy()]
    counts = keys.join(tissue.table().reset_index(drop=True))
    counts = counts.assign(NegPrb3=1, Negative10=1, SystemControl7=1)
    background = counts[:1].assign(cell_ID=0, Gene0=999)
    pd.concat([background, counts]).to_csv(tmp_path / "run_exprMat_file.csv.gz", index=False)
    metadata = keys.assign(cell_id=keys["cell"], CenterX_local_px=1, CenterY_local_px=2)
    metadata[["CenterX_global_px", "CenterY_global_px"]] = tissue.xy
    metadata[::-1].to_csv(tmp_path / "run_metadata_file.csv", index=False)
    ids = [f"{cell}_{fov}" for fov, cell, _ in keys.to_numpy()]
    tissue.check(parcella.read(tmp_path), ids=ids)


GEM = """#FileFormat=GEMv0.2
#BinSize=1
geneID\tgeneName\tx\ty\t{}\tExonCount\tCellID
E1\tA\t10\t120\t1\t0\t7
E1\tA\t14\t124\t3\t0\t7
E2\tB\t60\t120\t2\t0\t9
E2\tB\t49\t149\t5\t0\t0
"""


@pytest.mark.parametrize("count", ["MIDCount", "MIDCounts", "UMICount"])
def test_gem_sums_into_bins_or_cells(tmp_path, count):
    (tmp_path / "chip.tsv").write_text(GEM.format(count))
    bins = parcella.read(tmp_path / "chip.tsv", bin_size=50)
    assert bins.to_df().to_dict("index") == {"0_100": {"A": 4, "B": 5}, "50_100": {"A": 0, "B": 2}}
    assert bins.obsm["spatial"].tolist() == [[25, 125], [75, 125]]
    cells = parcella.read(tmp_path)
    assert cells.to_df().to_dict("index") == {"7": {"A": 4, "B": 0}, "9": {"A": 0, "B": 2}}
    assert cells.obsm["spatial"].tolist() == [[13, 123], [60, 120]]


@pytest.mark.parametrize("shuffle", [False, True])
def test_chunks_inflated_in_threads_equal_hdf5s_own(tmp_path, shuffle):
    values = np.random.default_rng(0).integers(0, 70_000, 200_001)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", data=values, chunks=(30_000,), compression=1, shuffle=shuffle)
    with h5py.File(tmp_path / "a.h5") as file:
        np.testing.assert_array_equal(read_dataset(file["a"], np.int32), values)


def test_the_users_image_gets_a_preview_at_the_right_scale(tissue, tmp_path):
    pixels = np.zeros((1500, 4500), np.uint8)
    pixels[:600, 1800:2400] = 255
    Image.fromarray(pixels).save(tmp_path / "he.png")
    folder = tissue.tables(tmp_path / "a")
    stored = entry(parcella.read(folder, image=tmp_path / "he.png", image_scale=2))
    x, y = (tissue.xy * stored["scalefactors"]["tissue_hires_scalef"]).astype(int).T
    bright = (tissue.xy < (1200, 300)).all(axis=1)
    np.testing.assert_array_equal(stored["images"]["hires"][y, x, 0] > 127, bright)
    assert stored["metadata"]["source_image_scalef"] == 2
    with pytest.raises(parcella.InputError, match="most spots lie outside"):
        parcella.read(folder, image=tmp_path / "he.png", image_scale=20)
