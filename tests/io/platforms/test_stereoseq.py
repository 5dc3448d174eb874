import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import parcella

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


def microns(adata):
    (entry,) = adata.uns["spatial"].values()
    return entry["scalefactors"]["microns_per_pixel"]


@pytest.fixture
def molecules():
    """Thirty cells, numbered from 0, each 20 points wide. Gene G0 has no counts."""
    random = np.random.default_rng(0)
    cell = random.integers(0, 30, 900)
    x, y = (np.array(divmod(cell, 6)) * 70 + random.integers(0, 20, (2, 900))).astype("i4")
    genes = pd.Series(random.integers(1, 8, 900)).map("G{}".format)
    table = pd.DataFrame({"geneID": genes, "x": x, "y": y, "MIDCount": random.integers(1, 4, 900)})
    return table.assign(label=cell).sort_values("geneID")


def assert_sums(adata, molecules, units):
    expected = molecules.pivot_table("MIDCount", units, "geneID", aggfunc="sum", fill_value=0)
    assert adata.X.sum() == expected.to_numpy().sum()
    np.testing.assert_array_equal(adata.to_df().loc[expected.index, expected.columns], expected)


def bins(molecules, side):
    return (molecules[["x", "y"]] // side * side).astype(str).agg("_".join, axis=1)


GENES = [f"G{i}" for i in range(8)]


def write_bins(path, molecules, names=("geneID", "geneName"), resolution=715):
    sizes = molecules["geneID"].value_counts().reindex(GENES, fill_value=0).to_numpy()
    fields = [*((name, "S64") for name in names), ("offset", "u4"), ("count", "u4")]
    with h5py.File(path, "w") as file:
        group = file.create_group("geneExp/bin1")
        columns = [GENES] * len(names) + [np.cumsum(sizes) - sizes, sizes]
        group["gene"] = np.rec.fromarrays(columns, dtype=fields)
        entries = molecules[["x", "y", "MIDCount"]].to_numpy().T
        group["expression"] = np.rec.fromarrays(
            entries, [("x", "u4"), ("y", "u4"), ("count", "u1")]
        )
        group["expression"].attrs["resolution"] = np.array([resolution], "u4")


def write_cells(path, molecules):
    genes = molecules["geneID"].map(GENES.index)
    matrix = sparse.csr_array((molecules["MIDCount"], (molecules["label"], genes)))
    centres = molecules.groupby("label")[["x", "y"]].min()
    with h5py.File(path, "w") as file:
        file.attrs["resolution"] = np.array([500], "u4")
        cells = [centres.index, centres.x, centres.y, matrix.indptr[:-1]]
        file["cellBin/cell"] = np.rec.fromarrays(cells, names="id,x,y,offset")
        file["cellBin/cellExp"] = np.rec.fromarrays(
            [matrix.indices, matrix.data], names="geneID,count"
        )
        file["cellBin/gene"] = np.rec.fromarrays([GENES], [("geneName", "S32")])


@pytest.mark.parametrize("names", [("gene",), ("geneID", "geneName")])
@pytest.mark.parametrize("block", [7, 10_000])
def test_gef_sums_into_bins(molecules, tmp_path, monkeypatch, names, block):
    monkeypatch.setattr("parcella.adapters.regrouping.BATCH_VALUES", block)
    write_bins(tmp_path / "a.gef", molecules, names)
    adata = parcella.read(tmp_path / "a.gef", bin_size=40)
    assert_sums(adata, molecules, bins(molecules, 40))
    assert microns(adata) == 0.715


def test_saw_8_gives_the_tissues_bins_or_its_cells(molecules, tmp_path):
    (folder := tmp_path / "chip/outs/feature_expression").mkdir(parents=True)
    write_bins(folder / "A1.tissue.gef", molecules)
    write_cells(folder / "A1.adjusted.cellbin.gef", molecules)
    for other in "A1.gef", "A1.raw.gef", "A1.cellbin.gef", "A1.protein.tissue.gef":
        (folder / other).touch()
    assert_sums(parcella.read(tmp_path / "chip"), molecules, bins(molecules, 50))
    cells = parcella.read(tmp_path / "chip", bin_size="cells")
    assert_sums(cells, molecules, molecules["label"].astype(str))
    np.testing.assert_array_equal(
        cells.obsm["spatial"], molecules.groupby("label")[["x", "y"]].min()
    )


def test_a_gef_that_cannot_be_used_is_refused(molecules, tmp_path):
    write_bins(path := tmp_path / "a.gef", molecules)
    with pytest.raises(parcella.InputError, match="no segmented cells"):
        parcella.read(path, bin_size="cells")
    write_cells(path, molecules)
    with pytest.raises(parcella.InputError, match="no counts in bins"):
        parcella.read(path, bin_size=50)
    with h5py.File(path, "a") as file:
        file["cellBin/cellExp"][0] = (99, 1)
    with pytest.raises(parcella.InputError, match="damaged"):
        parcella.read(path)


def test_cell_0_is_background_only_if_it_is_spread_out(molecules, tmp_path):
    path = tmp_path / "a.gem"
    molecules.astype(dict.fromkeys(["x", "y", "label"], float)).to_csv(path, sep="\t", index=False)
    assert_sums(parcella.read(path), molecules, molecules["label"].astype(str))
    molecules.iloc[::9, -1] = 0
    molecules.to_csv(path, sep="\t", index=False)
    adata, cells = parcella.read(path), molecules.query("label > 0")
    assert_sums(adata, cells, cells["label"].astype(str))
    assert "a.gem: cell 0 is taken for background." in adata.uns["read_inferred"]


@pytest.mark.parametrize("labels", [("cortex", "striatum"), (1, 2)])
def test_labels_of_regions_are_no_cells(molecules, tmp_path, labels):
    molecules["label"] = np.where(molecules["x"] < 150, *labels)
    molecules.to_csv(tmp_path / "a.gem", sep="\t", index=False)
    assert_sums(parcella.read(tmp_path), molecules, bins(molecules, 50))


@pytest.mark.parametrize(
    ("name", "header", "pitch"),
    [
        ("a.gem", "#StereoChip=DP8400013846TR_F5\n", 0.715),
        ("a.gem", "#Stereo-seqChip=FP100000360BR_C3\n", 0.6),
        ("DP8000012345_A1.gem", "", 0.85),
        ("DP8000012345_A1.gem", "#Stereo-seqChip=SS200000135TL_D1\n", 0.5),
        ("a.gem", "#Stereo-seqChip=U00123A1\n", 0.715),
        ("V1_E16.5_S1.gem", "", 0.5),
        ("GSM123456789_F1.gem", "", 0.5),
    ],
)
def test_the_pitch_follows_the_chips_serial(molecules, tmp_path, name, header, pitch):
    (tmp_path / name).write_text(header + molecules.iloc[:, :4].to_csv(sep="\t", index=False))
    adata = parcella.read(tmp_path)
    assert microns(adata) == pitch
    assert f"{pitch * 1000:.0f} nm apart" in adata.uns["read_inferred"][0]
