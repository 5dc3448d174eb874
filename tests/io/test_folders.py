"""Folders that hold several samples, or counts and positions apart."""

import logging

import numpy as np
import pandas as pd
import pytest

import parcella


def sections(adata):
    return list(adata.obs["section"].cat.categories)


def test_a_folder_of_sample_folders(tissue, tmp_path, caplog):
    tissue.visium(tmp_path / "day2/outs")
    tissue.visium(tmp_path / "later/day5")
    tissue.tables(tmp_path / "day7_spatial")
    (tmp_path / "day7_spatial/markers.rds").touch()
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/log.txt").touch()
    (tmp_path / "later/day6").mkdir()
    tissue.anndata().write_h5ad(tmp_path / "later/day6/data.h5ad")
    (tmp_path / "metadata.csv").write_text("sample,age,sex\nday2,3,f\n")
    with caplog.at_level(logging.WARNING, "parcella"):
        adata = parcella.read(tmp_path)
    assert sections(adata) == ["day2", "day7_spatial", "day5", "day6"]
    np.testing.assert_array_equal(adata.X.toarray(), np.tile(tissue.counts, (4, 1)))
    assert "no counts in the folders ['scripts']" in caplog.text


def test_a_broken_sample_is_not_passed_over(tissue, tmp_path):
    tissue.visium(tmp_path / "a")
    (tissue.visium(tmp_path / "b") / "spatial/tissue_positions.csv").unlink()
    with pytest.raises(parcella.InputError, match=r"b: spatial/tissue_positions\.csv.* is missing"):
        parcella.read(tmp_path)


NAMES = ["A1", "A10", "A1_rep2", "m_1_s_2", "m_2_s_1"]


def write_pairs(tissue, counts, positions):
    """The same barcodes in every sample, so that only the files' names can pair them."""
    for folder in counts, positions:
        folder.mkdir(exist_ok=True)
    for shift, name in enumerate(NAMES):
        (tissue.table() + shift).to_csv(counts / f"{name}_counts.tsv.gz", sep="\t")
        (tissue.coordinates() + shift).to_csv(positions / f"xy-{name}.csv")


def assert_paired(tissue, adata):
    assert set(sections(adata)) == {f"{name}_counts" for name in NAMES}
    shifts = adata.X[::24, 0].toarray().ravel() - tissue.counts[0, 0]
    np.testing.assert_array_equal(adata.obsm["spatial"][::24, 0] - tissue.xy[0, 0], shifts)


def test_a_folder_of_counts_with_a_folder_of_positions(tissue, tmp_path):
    write_pairs(tissue, counts := tmp_path / "one", positions := tmp_path / "two")
    assert_paired(tissue, parcella.read(tmp_path))
    assert_paired(tissue, parcella.read(counts, coordinates=positions))
    assert_paired(tissue, parcella.read([positions, counts]))
    (positions / "xy-A1.csv").unlink()
    with pytest.raises(parcella.InputError, match=r"unclear which of .* are its coordinates"):
        parcella.read(tmp_path)


def test_the_tables_of_several_samples_in_one_folder(tissue, tmp_path):
    write_pairs(tissue, tmp_path, tmp_path)
    assert_paired(tissue, parcella.read(tmp_path))


def test_steinbock_counts_rows_before_columns(tissue, tmp_path):
    objects = pd.RangeIndex(1, 25, name="Object")
    shapes = pd.DataFrame({"area": 9, "centroid-0": tissue.xy[:, 1], "centroid-1": tissue.xy[:, 0]})
    tables = {"intensities": tissue.table(), "regionprops": shapes.assign(eccentricity=0.5)}
    tables["neighbors"] = pd.DataFrame({"Neighbor": range(24), "Distance": 2.5})
    for folder, table in tables.items():
        (tmp_path / folder).mkdir()
        for image in "p1_001", "p1_002":
            table.set_axis(objects).to_csv(tmp_path / folder / f"{image}.csv")
    (tmp_path / "panel.csv").write_text("channel,name,keep,ilastik,deepcell\nY89,MPO,1,1,2\n")
    (tmp_path / "images.csv").write_text("image,width_px,height_px,num_channels\na.tiff,9,9,12\n")
    adata = parcella.read(tmp_path)
    assert sections(adata) == ["p1_001", "p1_002"]
    tissue.check(adata[:24], ids=[f"{number}_p1_001" for number in objects])


def test_the_single_cell_portals_second_header_row(tissue, tmp_path):
    tissue.table().T.rename_axis("GENE").to_csv(tmp_path / "expression.txt", sep="\t")
    for name, scale in ("spatial", 1), ("cluster", 0.1), ("umap", 0.2):
        table = (tissue.coordinates("XY", name="NAME") * scale).assign(cell_type="B")
        header, rows = table.to_csv().split("\n", 1)
        (tmp_path / f"{name}.csv").write_text(f"{header}\nTYPE,numeric,numeric,group\n{rows}")
    tissue.check(adata := parcella.read(tmp_path))
    assert set(adata.obs["cell_type"]) == {"B"}


@pytest.mark.parametrize(
    ("first", "last", "microns"),
    [
        ((2, 2), (33, 35), 200),
        ((2, 2), (34, 35), None),
        ((2, 2), (33, 36), None),
        ((1, 1), (20, 20), None),
    ],
)
def test_only_a_grid_that_fits_an_st_array_has_its_pitch(tissue, tmp_path, first, last, microns):
    grid = np.linspace(first, last, 24).round(2)
    tissue.table().set_axis([f"{x:g}x{y:g}" for x, y in grid]).to_csv(tmp_path / "a.tsv", sep="\t")
    adata = parcella.read(tmp_path / "a.tsv")
    np.testing.assert_allclose(adata.obsm["spatial"], grid)
    assert adata.uns["spatial"]["a"]["scalefactors"].get("microns_per_pixel") == microns
    assert ("read_inferred" in adata.uns) == bool(microns)
