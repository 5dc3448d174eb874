import errno
import gc
import pickle
import tempfile
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse

import parcella
from parcella.adapters import inputs
from parcella.adapters.allowance import Allowance, allowing
from parcella.adapters.matrices import is_on_disk
from parcella.adapters.regrouping import from_entries
from parcella.adapters.stored_rows import read_dataset


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.mark.parametrize("seed", range(8))
def test_entries_in_any_order_become_the_matrix_that_scipy_makes(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr("parcella.adapters.regrouping.BATCH_VALUES", int(rng.integers(20, 400)))
    monkeypatch.setattr("parcella.adapters.regrouping.MARK_EVERY", int(rng.integers(1, 30)))
    spots = (rng.beta(0.3, 1, 2000) * 290).astype(np.int32) + 3  # crowded and empty rows
    spots = np.sort(spots) if seed % 2 else spots
    entries = spots, rng.integers(9, size=2000), rng.integers(4, size=2000).astype("f")
    parts = zip(*(np.array_split(column, 17) for column in entries), strict=True)
    with allowing(Allowance(left=seed * 500)):
        found = from_entries(parts, (300, 9))
    expected = sparse.coo_array((entries[2], entries[:2]), (300, 9)).toarray()
    rows = np.flatnonzero(rng.random(300) < 0.3)
    np.testing.assert_array_equal(found.read().toarray(), expected)
    np.testing.assert_array_equal(found[rows].read().toarray(), expected[rows])


@pytest.mark.parametrize(
    "part", [slice(0, 0), slice(5, 9), slice(999, 70_001), slice(299_990, None)]
)
def test_part_of_a_compressed_dataset_is_hdf5s_own(tmp_path, part):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        stored = file.create_dataset("a", data=np.arange(300_000), chunks=(7000,), compression=1)
        np.testing.assert_array_equal(read_dataset(stored, np.int32, part), stored[part])


@pytest.mark.filterwarnings("ignore:.*zarr v[23]")
@pytest.mark.parametrize("how", ["h5ad", "zarr", "backed"])
def test_counts_stored_by_gene_stream_and_give_the_same_domains(layered, tmp_path, how):
    layered.X = layered.X.tocsc()
    path = tmp_path / ("a.zarr" if how == "zarr" else "a.h5ad")
    layered.write_zarr(path) if how == "zarr" else layered.write_h5ad(path)
    adata = anndata.read_h5ad(path, "r") if how == "backed" else parcella.read(path, stream=True)
    assert inputs.expression(adata).on_disk
    assert inputs.expression(adata) is inputs.expression(adata)
    for each in layered, adata:
        parcella.find_domains(each, 4)
    assert list(adata.obs["domain"]) == list(layered.obs["domain"])
    parcella.io.write_h5ad(adata, tmp_path / "b.h5ad")
    assert (anndata.read_h5ad(tmp_path / "b.h5ad").X != layered.X).nnz == 0


def test_the_allowance_is_shared_by_the_sections(tissue, tmp_path):
    folders = [tissue.visium(tmp_path / name) for name in "ab"]
    size = 8 * np.count_nonzero(tissue.counts) / 1e9
    assert not is_on_disk(parcella.read(folders, stream=2.01 * size).X)
    study = parcella.read(folders, stream=1.99 * size)
    assert is_on_disk(study.X)
    np.testing.assert_array_equal(study.X.compute().toarray(), np.tile(tissue.counts, (2, 1)))


def test_temporary_files_last_as_long_as_the_data_and_workers_get_rows(tissue, tmp_path, scratch):
    tissue.mtx(folder := tmp_path / "a")
    tissue.positions().to_csv(folder / "tissue_positions.csv", index=False)
    copy = parcella.read(folder, stream=True).copy()
    gc.collect()
    np.testing.assert_array_equal(copy.X.compute().toarray(), tissue.counts)
    sent = pickle.dumps(inputs.expression(copy)[np.arange(3, 9)])
    del copy
    gc.collect()
    assert not list(scratch.iterdir())
    np.testing.assert_array_equal(pickle.loads(sent).read().toarray(), tissue.counts[3:9])


def test_a_short_file_and_a_full_disk_are_named(tissue, tmp_path, scratch, monkeypatch):
    tissue.mtx(folder := tmp_path / "a")
    tissue.positions().to_csv(folder / "tissue_positions.csv", index=False)
    lines = (folder / "matrix.mtx").read_text().splitlines(keepends=True)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        with pytest.raises(parcella.InputError, match="TMPDIR"):
            parcella.read(folder, stream=True)
    (folder / "matrix.mtx").write_text("".join(lines[:-3]))
    with pytest.raises(parcella.InputError, match=r"matrix\.mtx: it is truncated"):
        parcella.read(folder, stream=True)


@pytest.mark.parametrize(
    "name",
    [
        "visium_v1_h5",
        "visium_v1_raw",
        "visium_v2_mtx",
        "visium_hd",
        "xenium",
        "cosmx",
        "stereoseq",
        "visium_muscle",
    ],
)
def test_real_folders_stream(shared_data, name):
    loaded, streamed = (
        parcella.read(shared_data / "formats" / name, stream=s) for s in (False, True)
    )
    assert (streamed.X.compute() != loaded.X).nnz == 0
    if name == "visium_muscle":
        for adata in loaded, streamed:
            parcella.find_domains(adata, 4)
        assert list(streamed.obs["domain"]) == list(loaded.obs["domain"])


def test_a_compressed_file_is_unpacked_once_and_never_taken_for_its_successor(
    layered, tmp_path, monkeypatch
):
    monkeypatch.setattr("parcella.adapters.scratch.FEWEST_KEPT", 1)
    monkeypatch.setattr("parcella.adapters.scratch.SPARE_BYTES", 0)
    opened = []
    for factor in 1, 2:
        AnnData(factor * layered.X, obsm={"spatial": layered.obsm["spatial"]}).write_h5ad(
            tmp_path / "draft.h5ad", compression="gzip"
        )
        path = (tmp_path / "draft.h5ad").replace(tmp_path / "a.h5ad")
        opened.append(parcella.read(path, stream=True))
        assert (inputs.expression(opened[-1]).read() != factor * layered.X).nnz == 0
    monkeypatch.setattr("parcella.adapters.row_readers.csr_rows", None)
    for factor, adata in enumerate(opened, 1):
        rows = np.arange(7, 90, 3)
        assert (inputs.expression(adata)[rows].read() != factor * layered.X[rows]).nnz == 0


@pytest.mark.parametrize("step", [1, -1])
def test_only_a_file_whose_genes_are_out_of_order_is_copied(
    layered, tmp_path, scratch, monkeypatch, step
):
    monkeypatch.setattr("parcella.adapters.scratch.FEWEST_KEPT", 1)
    monkeypatch.setattr("parcella.adapters.scratch.SPARE_BYTES", 0)
    expected = layered[:, np.arange(layered.n_vars)[::step]].copy()
    expected.write_h5ad(tmp_path / "a.h5ad")
    counts = inputs.expression(parcella.read(tmp_path / "a.h5ad", stream=True))
    for _ in range(2):
        np.testing.assert_array_equal(counts.read().toarray(), expected.X.toarray())
    assert len(list(scratch.iterdir())) == (step < 0)


def test_a_compressed_file_is_loaded_as_anndata_loads_it(layered, tmp_path):
    layered.raw = layered
    layered.layers.update(dense=layered.X.toarray(), by_gene=layered.X.tocsc().astype(np.int16))
    layered.write_h5ad(tmp_path / "a.h5ad", compression="gzip")
    ours, theirs = parcella.read(tmp_path / "a.h5ad"), anndata.read_h5ad(tmp_path / "a.h5ad")
    assert ours.obs.equals(theirs.obs)
    assert ours.raw.var.equals(theirs.raw.var)
    matrices = ([a.X, a.raw.X, a.layers["dense"], a.layers["by_gene"]] for a in (ours, theirs))
    for found, expected in zip(*matrices, strict=True):
        assert (type(found), found.dtype) == (type(expected), expected.dtype)
        assert (found != expected).sum() == 0
