import gzip
import json
import shutil
import tarfile

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr
from PIL import Image
from scipy import io, sparse

import parcella
from parcella.adapters.stored_rows import read_dataset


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
    tissue.check(whole := parcella.read(tmp_path))
    assert whole.obs["in_tissue"].all()
    raw = parcella.read(tmp_path / "raw_feature_bc_matrix.h5")
    tissue.check(raw, slice(4, None))
    assert entry(raw)["metadata"]["left_out"]["spots off the tissue"] == 4


def test_only_a_raw_matrix_may_have_spots_without_a_position(tissue, tmp_path, monkeypatch):
    tissue.mtx(tmp_path)
    tissue.positions()[:-2].to_csv(tmp_path / "tissue_positions.csv", index=False)
    with pytest.raises(parcella.InputError, match="2 of 24 spots have no position"):
        parcella.read(tmp_path)
    monkeypatch.setattr("parcella.io.platforms.visium.SPOTS_OF_A_SLIDE", [24])
    tissue.check(parcella.read(tmp_path), slice(2, None))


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


def test_cosmx_has_a_scale_if_it_gives_areas_in_both_units(tissue, tmp_path):
    keys = pd.DataFrame({"fov": 1, "cell_ID": np.arange(1, 25)})
    counts, cells = tmp_path / "a_exprMat_file.csv", tmp_path / "a_metadata_file.csv"
    keys.join(tissue.table().reset_index(drop=True)).to_csv(counts, index=False)
    keys[["CenterX_global_px", "CenterY_global_px"]] = tissue.xy
    keys["Area"] = np.arange(5000, 5024)
    keys.to_csv(cells, index=False)
    assert "microns_per_pixel" not in entry(parcella.read(tmp_path))["scalefactors"]
    keys.assign(**{"Area.um2": (keys["Area"] * 0.12028**2).round(2)}).to_csv(cells, index=False)
    adata = parcella.read(counts, coordinates=cells)
    tissue.check(adata, ids=[f"{cell}_1" for cell in range(1, 25)])
    assert entry(adata)["scalefactors"]["microns_per_pixel"] == pytest.approx(0.12028, rel=1e-4)
    assert entry(adata)["metadata"]["y_up"]


def test_aggr_gives_each_capture_area_its_own_frame(tissue, tmp_path):
    tissue.ids = [f"{name[:-1]}{1 + i // 12}" for i, name in enumerate(tissue.ids)]
    tissue.xy[12:] *= 4
    tissue.h5(tmp_path / "filtered_feature_bc_matrix.h5")
    tissue.positions().to_csv(
        tmp_path / "aggr_tissue_positions_list.csv", index=False, header=False
    )
    assert list(parcella.read(tmp_path).obs["section"].cat.categories) == ["area_1", "area_2"]

    rows = "library_id,molecule_h5,genotype\nwt,a.h5,+/+\nko,b.h5,-/-\n"
    (tmp_path / "aggregation.csv").write_text(rows)
    for name, width in ("wt", 30), ("ko", 40):
        (folder := tmp_path / "spatial" / name).mkdir(parents=True)
        (folder / "scalefactors_json.json").write_text('{"tissue_lowres_scalef": 0.01}')
        Image.new("RGB", (width, 20)).save(folder / "tissue_lowres_image.png")
    adata = parcella.read(tmp_path)
    tissue.check(adata)
    assert list(adata.obs["section"]) == ["wt"] * 12 + ["ko"] * 12
    assert list(adata.obs["genotype"]) == ["+/+"] * 12 + ["-/-"] * 12
    for name, width, microns in ("wt", 30, 0.5), ("ko", 40, 0.125):
        own = adata.uns["spatial"][name]
        assert own["images"]["lowres"].shape == (20, width, 3)
        assert own["scalefactors"]["microns_per_pixel"] == pytest.approx(microns, rel=1e-3)
    (tmp_path / "aggregation.csv").write_text("library_id\nwt\n")
    with pytest.raises(parcella.InputError, match=r"end in \[1, 2\], but it names \['wt'\]"):
        parcella.read(tmp_path)


def test_xenium_as_geo_has_it(tissue, tmp_path):
    for prefix in "GSM1_a_", "GSM2_b_":
        tissue.mtx(tmp_path, prefix)
        cells = tissue.coordinates(["x_centroid", "y_centroid"], name="cell_id")
        cells.reset_index().to_parquet(tmp_path / f"{prefix}cells.parquet")
    gzip_all(tmp_path)
    one = parcella.read(tmp_path / "GSM2_b_matrix.mtx.gz")
    tissue.check(one)
    assert entry(one)["metadata"]["platform"] == "Xenium"
    assert list(parcella.read(tmp_path).obs["section"].cat.categories) == ["GSM1_a", "GSM2_b"]


def test_a_table_named_cells_is_not_always_xeniums(tissue, tmp_path):
    tissue.mtx(tmp_path)
    tissue.coordinates().to_csv(tmp_path / "cells.csv")
    tissue.check(adata := parcella.read(tmp_path))
    assert "microns_per_pixel" not in entry(adata)["scalefactors"]


def test_xenium_with_only_the_archive_of_its_matrix(tissue, tmp_path):
    tissue.mtx(tmp_path / "unpacked")
    gzip_all(tmp_path / "unpacked")
    (outs := tmp_path / "outs").mkdir()
    with tarfile.open(packed := outs / "cell_feature_matrix.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "unpacked", "cell_feature_matrix")
    tissue.coordinates(["x_centroid", "y_centroid"], name="cell_id").to_csv(outs / "cells.csv.gz")
    tissue.check(parcella.read(outs))
    tissue.check(parcella.read(packed))
    packed.write_bytes(packed.read_bytes()[:300])
    with pytest.raises(parcella.InputError, match=r"tar\.gz: it is truncated"):
        parcella.read(outs)


def test_xenium_explorers_files(tissue, tmp_path):
    def write(name, arrays, attributes):
        root = zarr.open_group(tmp_path / name, mode="w", zarr_format=2)
        for key, array in arrays.items():
            root[key] = array
        for key, values in attributes.items():
            root[key].attrs.update(values)
        shutil.make_archive(tmp_path / f"outs/{name}.zarr", "zip", tmp_path / name)

    packed = np.column_stack([np.arange(992, 992 + 24), np.ones(24)]).astype("u4")
    matrix = sparse.csr_array(np.vstack([tissue.counts.T, tissue.counts.sum(axis=1)]))
    arrays = {key: getattr(matrix, key).astype("u4") for key in ("data", "indices", "indptr")}
    features = {"feature_keys": [*tissue.genes, "Total transcripts"]}
    features |= {"feature_ids": [*tissue.gene_ids, "total"]}
    features |= {"feature_types": ["gene"] * 12 + ["aggregate_gene"]}
    arrays = {f"cell_features/{key}": each for key, each in (arrays | {"cell_id": packed}).items()}
    write("cell_feature_matrix", arrays, {"cell_features": features})
    columns = {"column_names": ["cell_centroid_x", "cell_centroid_y", "cell_area"]}
    summary = np.column_stack([tissue.xy, np.ones(24)])
    write("cells", {"cell_id": packed, "cell_summary": summary}, {"cell_summary": columns})
    ids = [f"aaaaad{high}{low}-1" for high in "op" for low in "abcdefghijklmnop"][:24]
    tissue.check(parcella.read(tmp_path), ids=ids)
    (tmp_path / "outs/cells.zarr.zip").write_bytes(b"PK")
    with pytest.raises(parcella.InputError, match=r"cells\.zarr\.zip: it is truncated"):
        parcella.read(tmp_path)


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "mtx"])
def test_proseg_keeps_its_first_gene_and_leaves_out_lost_cells(tissue, tmp_path, suffix):
    tissue.counts = tissue.counts * 0.25
    counts = tmp_path / f"expected-counts.{suffix}"
    if suffix == "mtx":
        io.mmwrite(counts, sparse.coo_array(tissue.counts))
        pd.DataFrame({"gene": tissue.genes, "total_count": 3}).to_csv(
            tmp_path / "gene-metadata.csv"
        )
    else:
        (tissue.table().to_parquet if suffix == "parquet" else tissue.table().to_csv)(
            counts, index=False
        )
    cells = pd.DataFrame(tissue.xy.copy(), columns=["centroid_x", "centroid_y"]).rename_axis("cell")
    cells.loc[23] = np.nan
    cells.assign(centroid_z=7.5, volume=9).to_csv(
        listed := tmp_path / "cell-metadata.csv.gz", na_rep="NaN"
    )
    for adata in parcella.read(tmp_path), parcella.read(counts, coordinates=listed):
        tissue.check(adata, slice(23), list(map(str, range(23))))
    cells[1:].to_csv(listed)
    with pytest.raises(parcella.InputError, match=r"expected-counts.*23 cells and 12 genes"):
        parcella.read(tmp_path)


@pytest.mark.parametrize("suffix", ["tsv", "loom"])
def test_baysor(tissue, tmp_path, suffix):
    counts = tmp_path / f"segmentation_counts.{suffix}"
    if suffix == "tsv":
        tissue.table().T.rename_axis("gene").to_csv(counts, sep="\t")
    else:
        with h5py.File(counts, "w") as file:
            file["matrix"] = tissue.counts.T.astype("f4")
            file["row_attrs/Name"], file["col_attrs/Name"] = tissue.genes, tissue.ids
    cells = tissue.coordinates(name="cell").assign(z=3.5, n_transcripts=40, area=9.5)
    cells.to_csv(tmp_path / "segmentation_cell_stats.csv")
    pd.concat([cells, cells]).assign(gene="A", confidence=0.5, qv=20).to_csv(
        tmp_path / "segmentation.csv"
    )
    tissue.check(parcella.read(tmp_path))
    with pytest.raises(parcella.InputError, match="lists molecules"):
        parcella.read(tmp_path / "segmentation.csv")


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
