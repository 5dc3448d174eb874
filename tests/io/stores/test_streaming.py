import os
import tracemalloc
import warnings
from types import SimpleNamespace

import anndata
import h5py
import numpy as np
import pandas as pd
import psutil
import pytest
from anndata.experimental import read_elem_lazy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import parcella
from parcella import InputError
from parcella.adapters.matrices import as_matrix, is_on_disk
from parcella.biology.genes import autocorrelation, gene_pass, tally
from parcella.cli import main
from parcella.core import matrix
from parcella.datasets import Section, simulate, simulate_cohort
from parcella.io.exports import h5ad


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 9000)
    monkeypatch.setattr(matrix, "RUN_SPOTS", 10)
    monkeypatch.setattr("parcella.features.values.RUN_SPOTS", 10)
    monkeypatch.setattr(gene_pass, "VALUES_PER_REGION", (12_000, 12_000))
    monkeypatch.setattr(h5ad, "COPIED_VALUES", 15_000)


@pytest.fixture
def study():
    sections = [Section(250, treated=i >= 2) for i in range(4)]
    adata = simulate_cohort(sections, n_genes=100, n_domains=3, effect=1.5)
    adata.obs["keep"] = np.arange(1000) % 9 > 0
    return adata


def saved(adata, path):
    if path.suffix == ".zarr":
        with warnings.catch_warnings(action="ignore"):  # about the formats to come
            adata.write_zarr(path)
    else:
        adata.write_h5ad(path, compression="gzip")
    return path


def opened(adata, how, folder):
    path = saved(adata, folder / ("a.zarr" if "zarr" in how else "a.h5ad"))
    if how == "backed":
        return anndata.read_h5ad(path, backed="r")
    result = parcella.read(path, stream=True)
    if how == "dask":
        result.X = read_elem_lazy(result.X.group, chunks=(130, -1))
    return result


@pytest.mark.parametrize("how", ["h5ad", "zarr", "dense h5ad", "dense zarr", "backed", "dask"])
def test_counts_on_disk_give_the_same_domains(study, tmp_path, how):
    study.X = study.X.toarray() if "dense" in how else study.X
    streamed = opened(study, how, tmp_path)
    for adata in study, streamed:
        parcella.find_domains(adata, 3, mask="keep")
    assert is_on_disk(streamed.X)
    pd.testing.assert_frame_equal(streamed.obs, study.obs)
    np.testing.assert_array_equal(streamed.obsm["X_domain"], study.obsm["X_domain"])
    assert streamed.uns["domain"]["fingerprint"] == study.uns["domain"]["fingerprint"]


@pytest.mark.parametrize(
    "analysis",
    [
        parcella.markers,
        parcella.spatial_genes,
        parcella.denoise,
        parcella.biology.quality,
        parcella.biology.similarity,
        lambda adata: parcella.spatial_genes(adata, per_domain=True),
        lambda adata: parcella.biology.boundary_genes(adata, "1"),
        lambda adata: parcella.compare(adata, condition="condition", replicate="donor"),
    ],
)
def test_counts_on_disk_give_the_same_tables(study, tmp_path, analysis):
    study = study[np.random.default_rng(0).permutation(1000)].copy()
    study.X.data = np.log1p(study.X.data)
    study.obs["domain"] = study.obs["annotation"].str[-1].where(study.obs["keep"])
    study.obsm["X_domain"] = study.obsm["proportions"].to_numpy()
    streamed = opened(study, "h5ad", tmp_path)
    pd.testing.assert_frame_equal(analysis(streamed), analysis(study), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", ["counts", "raw"])
def test_layers_and_raw_stay_on_disk_and_are_written_whole(layered, tmp_path, name):
    counts = layered.X
    if name == "raw":
        layered.raw = layered.copy()
    else:
        layered.layers["counts"] = counts
    layered.X = counts.toarray() - 1.5
    streamed = opened(layered, "zarr", tmp_path)
    assert is_on_disk(streamed.raw.X if name == "raw" else streamed.layers["counts"])
    for adata in layered, streamed:
        parcella.find_domains(adata, 4)
    parcella.io.write_h5ad(streamed, tmp_path / "result.h5ad")
    result = anndata.read_h5ad(tmp_path / "result.h5ad")
    pd.testing.assert_frame_equal(result.obs, layered.obs)
    np.testing.assert_array_equal(result.X, layered.X)
    assert ((result.raw.X if name == "raw" else result.layers["counts"]) != counts).nnz == 0


def test_several_files_stream_on_their_shared_genes(study, tmp_path):
    parts = [study[:250, ::-1].copy(), study[250:500, 10:].copy(), study[500:].copy()]
    parts[0].X.data = np.log1p(parts[0].X.data)
    parts[2].X = parts[2].X.tocsc()
    paths = [
        saved(p, tmp_path / n) for p, n in zip(parts, ["a.h5ad", "b.zarr", "c.h5ad"], strict=True)
    ]
    loaded, streamed = parcella.read(paths), parcella.read(paths, stream=True)
    assert not [file for file in psutil.Process().open_files() if str(tmp_path) in file.path]
    for index in [700, 3, 260], (slice(240, 270), "Gene50"), loaded.obs["keep"]:
        assert (streamed[index].X.compute() != loaded[index].X).nnz == 0
    for adata in loaded, streamed:
        parcella.find_domains(adata, 3)
    pd.testing.assert_frame_equal(streamed.obs, loaded.obs)
    parcella.io.write_h5ad(streamed, tmp_path / "result.h5ad")
    assert (anndata.read_h5ad(tmp_path / "result.h5ad").X != loaded.X).nnz == 0
    os.utime(paths[0], (0, 0))
    with pytest.raises(InputError, match=r"a\.h5ad has changed"):
        parcella.markers(streamed)


@pytest.mark.filterwarnings("ignore::anndata.OldFormatWarning")
def test_a_file_of_an_old_anndata_is_read_whole(layered, tmp_path):
    with h5py.File(path := saved(layered, tmp_path / "a.h5ad"), "r+") as file:
        file.attrs.clear()
    assert (parcella.read(path, stream=True).X != layered.X).nnz == 0


def test_the_size_decides_and_no_input_can_be_written_over(layered, tmp_path, monkeypatch):
    file, store = (saved(layered, tmp_path / name) for name in ("a.h5ad", "a.zarr"))
    assert sparse.issparse(parcella.read(file).X)
    assert sparse.issparse(parcella.read(file, stream=0.001).X)
    assert is_on_disk(parcella.read(file, stream=0.0001).X)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=100_000))
    with pytest.raises(InputError, match="stream=True"):
        parcella.read(store)
    streamed, content = parcella.read(file), file.read_bytes()
    with pytest.raises(OSError, match="already open"):
        streamed.write_h5ad(file)
    assert file.read_bytes() == content


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        ("data", np.nan, "NaN or infinite"),
        ("data", -1, "negative values"),
        ("data", 300, "too large for logarithms"),
        ("indices", 10**6, "cannot be read"),
    ],
)
def test_a_fault_in_the_last_block_is_found(layered, tmp_path, part, value, message):
    layered.X.data = np.log1p(layered.X.data)
    with h5py.File(path := saved(layered, tmp_path / "a.h5ad"), "r+") as file:
        file["X"][part][-1] = value
    streamed = parcella.read(path, stream=True)
    with pytest.raises(InputError, match=message):
        parcella.find_domains(streamed, 4)
    assert "domain" not in streamed.obs


def test_the_command_writes_the_same_files_from_disk(study, tmp_path, monkeypatch):
    arguments = ["run", str(saved(study, tmp_path / "a.h5ad")), "--domains", "3", "--out"]
    assert main([*arguments, str(tmp_path / "loaded")]) == 0
    monkeypatch.setattr("parcella.cli.run.LOADED_GB", 0.0)
    assert main([*arguments, str(tmp_path / "streamed")]) == 0
    for name in "domains.csv", "markers.csv", "summary.csv", "quality.csv":
        pd.testing.assert_frame_equal(
            *(pd.read_csv(tmp_path / run / name) for run in ("loaded", "streamed"))
        )
    assert (anndata.read_h5ad(tmp_path / "streamed" / "result.h5ad").X != study.X).nnz == 0


def test_no_step_holds_all_the_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(matrix, "BLOCK_VALUES", 100_000)
    monkeypatch.setattr(tally, "EXACT_VALUES", 400_000)
    monkeypatch.setattr(gene_pass, "VALUES_PER_REGION", (400_000, 400_000))
    monkeypatch.setattr(autocorrelation, "VALUES_PER_PATCH", 100_000)
    monkeypatch.setattr(h5ad, "COPIED_VALUES", 200_000)
    monkeypatch.setattr("parcella.graphs.scales.SAMPLED_SPOTS", 300)
    for module in "core.threads", "core.matrix":
        monkeypatch.setattr(f"parcella.{module}.thread_count", lambda: 1)
    whole = simulate(n_spots=6000, n_genes=50, n_domains=2, depth=1000)
    whole = anndata.AnnData(
        sparse.hstack([whole.X] * 30, format="csr"), obsm={"spatial": whole.obsm["spatial"]}
    )
    whole.write_h5ad(tmp_path / "a.h5ad")
    tracemalloc.start()
    adata = parcella.read(tmp_path / "a.h5ad", stream=True)
    parcella.find_domains(adata, 2)
    parcella.biology.spatial_gene_tables(adata)
    parcella.io.write_h5ad(adata, tmp_path / "result.h5ad")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (whole.X.data.nbytes + whole.X.indices.nbytes) / 2


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(0, 999))
def test_any_rows_of_a_stack_equal_those_of_the_dense_array(sizes, seed):
    rng = np.random.default_rng(seed)
    dense = rng.poisson(0.5, (sum(sizes), 700)).astype(np.float32)
    with h5py.File.in_memory() as file:
        parts = np.split(dense, np.cumsum(sizes)[:-1])
        stored = [file.create_dataset(str(i), data=p) if i % 2 else p for i, p in enumerate(parts)]
        values = matrix.Matrix.stack([as_matrix(part, "X") for part in stored])
        for _ in range(2):
            rows = np.unique(rng.integers(len(dense), size=len(dense)))
            values, dense = values[rows], dense[rows]
            np.testing.assert_array_equal(values.read().toarray(), dense)
