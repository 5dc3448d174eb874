"""Real vendor files, against scanpy and pandas reading the same ones."""

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import parcella

PIXELS = ["pxl_col_in_fullres", "pxl_row_in_fullres"]
HEADER = ["barcode", "in_tissue", "array_row", "array_col", *PIXELS[::-1]]


def assert_same(adata, counts, coordinates):
    np.testing.assert_array_equal(adata.X.toarray(), counts.loc[adata.obs_names])
    np.testing.assert_allclose(adata.obsm["spatial"], coordinates.loc[adata.obs_names])


@pytest.mark.parametrize(
    ("folder", "inner", "shape"),
    [
        ("visium_v1_h5", "", (100, 100)),
        ("visium_v1_raw", "outs", (22, 49)),
        ("visium_hd", "binned_outputs/square_008um", (2695, 100)),
    ],
)
def test_hdf5_layouts(shared_data, folder, inner, shape):
    import scanpy

    root = shared_data / "formats" / folder
    adata = parcella.read(root)
    (file,) = (root / inner).glob("spatial/tissue_positions*")
    table = pd.read_parquet(file) if file.suffix == ".parquet" else pd.read_csv(file, names=HEADER)
    table = table.set_index(table.iloc[:, 0].astype(str))
    reference = scanpy.io.read_10x_h5(next((root / inner).glob("*matrix.h5")))
    assert adata.shape == shape
    assert_same(adata, pd.DataFrame(reference.X.toarray(), reference.obs_names), table[PIXELS])


def test_xenium_whose_matrix_was_saved_as_floats(shared_data):
    root = shared_data / "formats/xenium"
    cells = pd.read_parquet(root / "cells.parquet").set_index("cell_id").rename(index=str)
    with h5py.File(root / "cell_feature_matrix.h5") as file:
        parts = (file["matrix"][name][()].astype(int) for name in ("data", "indices", "indptr"))
        counts = pd.DataFrame(sparse.csc_array(tuple(parts), (4, 6)).toarray().T, cells.index)
    assert_same(parcella.read(root), counts, cells[["x_centroid", "y_centroid"]])


@pytest.mark.parametrize(
    ("folder", "shape"), [("visium_cytassist", (2898, 19465)), ("visium_v2_mtx/outs", (12, 5))]
)
def test_matrix_market_layouts(shared_data, folder, shape):
    root = shared_data / "formats" / folder
    adata = parcella.read(root)
    (file,) = root.glob("filtered_feature_bc_matrix/matrix.mtx*")
    gene, spot, count = pd.read_csv(file, sep=" ", comment="%").to_numpy().T
    assert adata.shape == shape
    assert adata.X.nnz == len(count)
    np.testing.assert_array_equal(adata.X[spot - 1, gene - 1].A1, count)
    table = pd.read_csv(root / "spatial/tissue_positions.csv", index_col=0)
    np.testing.assert_allclose(adata.obsm["spatial"], table.loc[adata.obs_names, PIXELS])


def test_visium_spots_lie_on_the_stained_tissue(shared_data):
    adata = parcella.read(shared_data / "formats/visium_cytassist")
    (entry,) = adata.uns["spatial"].values()
    x, y = (adata.obsm["spatial"] * entry["scalefactors"]["tissue_lowres_scalef"]).astype(int).T
    green = entry["images"]["lowres"][..., 1]
    assert green[y, x].mean() < green[x, y].mean() - 3


def test_text_layouts(shared_data):
    def table(pattern):
        frame = pd.read_csv(next((shared_data / "formats").glob(pattern)), index_col=0)
        return frame.rename(index=str)

    def read(folder):
        return parcella.read(shared_data / "formats" / folder)

    assert read("slideseq").shape == (100, 378)
    assert_same(read("slideseq"), table("slideseq/Mapped*").T, table("slideseq/Bead*"))
    assert read("merscope").shape == (8, 9)
    centres = table("merscope/*metadata*")[["center_x", "center_y"]]
    assert_same(read("merscope"), table("merscope/*gene*"), centres)
    counts, cells = (
        frame.set_index(frame.pop("cell_ID").astype(str) + "_10")
        for frame in (table("cosmx/*exprMat*"), table("cosmx/*metadata*"))
    )
    assert read("cosmx").shape == (9, 8)
    assert_same(read("cosmx"), counts, cells.filter(like="global"))


def test_stereoseq(shared_data):
    (file,) = (shared_data / "formats/stereoseq").iterdir()
    adata, gem = parcella.read(file.parent, bin_size=100), pd.read_csv(file, sep="\t")
    corners = gem[["x", "y"]] // 100 * 100
    gem["bin"] = corners.x.astype(str) + "_" + corners.y.astype(str)
    counts = gem.pivot_table("MIDCounts", "bin", "geneID", aggfunc="sum", fill_value=0)
    assert adata.shape == counts.shape
    assert_same(adata, counts[adata.var_names], corners.groupby(gem["bin"]).first() + 50)
