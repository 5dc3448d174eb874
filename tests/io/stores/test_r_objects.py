"""The small objects were written by R itself, with r_objects/make.R."""

import gzip
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest

import parcella
from parcella import InputError
from parcella.cli import main

FOLDER = Path(__file__).parent / "r_objects"
COUNTS = np.outer(range(1, 25), range(1, 7)) % 5
PLACES = np.c_[100 + 30 * (np.arange(24) % 6), 50 + 20 * (np.arange(24) // 6)]


def assert_spots(adata, counts=COUNTS, places=PLACES):
    np.testing.assert_array_equal(adata.X.toarray(), counts)
    np.testing.assert_allclose(adata.obsm["spatial"], places)


def assert_picture(entry):
    y, x = np.mgrid[1:13, 1:31]
    np.testing.assert_array_equal(entry["images"]["lowres"], np.dstack([x, y, 0 * x]))
    assert entry["scalefactors"]["tissue_lowres_scalef"] == 0.1


@pytest.mark.parametrize(
    ("file", "key"),
    [
        *((f"{name}.rds", None) for name in ("seurat4", "visium_v1", "xenium", "outlines")),
        ("several.rda", "unplaced"),
        ("visium_list.rds", "turned"),
    ],
)
def test_seurat_objects_of_one_section(file, key, tmp_path):
    parcella.io.write_h5ad(parcella.read(FOLDER / file, table_key=key), tmp_path / "a.h5ad")
    adata = anndata.read_h5ad(tmp_path / "a.h5ad")
    assert_spots(adata)
    assert list(adata.obs_names) == [f"spot{n}" for n in range(1, 25)]
    assert list(adata.var_names) == [f"Gene{n}" for n in range(1, 7)]
    assert "section" not in adata.obs
    first = adata.obs[["kind", "note", "kept", "number"]][:3].astype(object)
    expected = [["b", "x", True, None], ["ä", None, False, 2], [None, "x", True, 3]]
    assert first.where(first.notna(), None).to_numpy().tolist() == expected


def test_the_images_assay_is_read_unless_another_is_named():
    (said,) = parcella.read(FOLDER / "xenium.rds").uns["read_inferred"]
    assert "'Xenium' is read" in said
    assert_spots(parcella.read(FOLDER / "xenium.rds", table_key="ControlProbe"), COUNTS[:, :2])


def test_merged_visium_with_split_layers():
    adata = parcella.read(FOLDER / "visium_merged.rds")
    assert_spots(adata, np.vstack([COUNTS, COUNTS * (np.arange(6) > 0)]), np.tile(PLACES, (2, 1)))
    assert list(adata.obs["section"]) == ["front"] * 24 + ["back"] * 24
    assert_picture(adata.uns["spatial"]["back"])


def test_a_list_of_objects_is_several_sections():
    adata = parcella.read(FOLDER / "visium_list.rds")
    assert_spots(adata, np.tile(COUNTS, (2, 1)), np.tile(PLACES, (2, 1)))
    assert (
        list(adata.uns["spatial"]) == list(adata.obs["section"].unique()) == ["turned", "upright"]
    )


def test_a_bead_without_a_position_is_left_out():
    adata = parcella.read(FOLDER / "several.rda", table_key="beads")
    assert_spots(adata, COUNTS[1:], PLACES[1:])
    assert adata.uns["read_inferred"][0].startswith("1 cells are in none")


@pytest.mark.parametrize("assay", [None, "triplets", "by_row", "delayed", "logcounts"])
def test_a_spatial_experiment_of_two_samples(assay):
    adata = parcella.read(FOLDER / "experiment.rda", table_key=assay)
    counts = np.log2(COUNTS + 1).astype(np.float32) if assay == "logcounts" else COUNTS
    assert_spots(adata, np.tile(counts, (2, 1)), np.tile(PLACES, (2, 1)))
    assert list(adata.obs["section"]) == ["one"] * 24 + ["two"] * 24
    assert list(adata.obs["original_id"][23:25]) == ["spot24", "spot1"]
    assert adata.var["symbol"]["ENSG00000000002"] == "Gene2"
    assert adata.obsm["X_pca"][1].tolist() == [2, 50]
    assert_picture(adata.uns["spatial"]["one"])


@pytest.mark.parametrize(
    ("file", "change", "key", "message"),
    [
        ("several.rda", bytes, None, r"one of the objects \['beads', 'unplaced'\]"),
        ("xenium.rds", bytes, "RNA", "no assay 'RNA'"),
        ("experiment.rda", bytes, "lazy", "dgCMatrix"),
        ("xenium.rds", lambda data: data[:500], None, "damaged"),
        ("seurat4.rds", lambda data: gzip.decompress(data)[:900], None, "damaged"),
        ("seurat4.rds", lambda _: b"gene,spot\n", None, "damaged"),
        (
            "seurat4.rds",
            lambda d: gzip.decompress(d).replace(b"assays", b"essays"),
            None,
            "no Seurat",
        ),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, file, change, key, message):
    (tmp_path / file).write_bytes(change((FOLDER / file).read_bytes()))
    with pytest.raises(InputError, match=f"{file}.*{message}"):
        parcella.read(tmp_path / file, table_key=key)


def test_the_command_on_an_object_as_geo_packs_it(tmp_path):
    path = tmp_path / "GSM1_merged.RDS.gz"
    path.write_bytes(gzip.compress((FOLDER / "visium_merged.rds").read_bytes()))
    assert main(["run", str(path), "--out", f"{tmp_path}/out", "--domains", "2"]) == 0
    assert set(pd.read_csv(tmp_path / "out" / "domains.csv")["section"]) == {"front", "back"}


def test_real_objects(shared_data):
    """The figures are R's own, from sum(counts) and the first row of the coordinates."""
    visium = parcella.read(shared_data / "formats/r_objects/seurat_visium.rds")
    assert (visium.shape, visium.X.sum(dtype=float)) == ((400, 1500), 1375176)
    (entry,) = visium.uns["spatial"].values()
    x, y = (visium.obsm["spatial"] * entry["scalefactors"]["tissue_lowres_scalef"]).astype(int).T
    green = entry["images"]["lowres"][..., 1]
    assert green[y, x].mean() < green[x, y].mean() - 3
    merfish = parcella.read(shared_data / "formats/r_objects/spatialexperiment_merfish.rda")
    assert merfish.shape == (6509, 155)
    assert merfish.X.sum(dtype=float) == pytest.approx(1578467.477)
    assert merfish.obsm["spatial"][0] == pytest.approx([16.2437593, 144.081123])
