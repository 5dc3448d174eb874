"""A large study keeps its ids and its widest results in temporary files, and gives the same."""

import shutil
import sys
import tracemalloc
from types import SimpleNamespace

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import parcella
from parcella.adapters import scratch
from parcella.cli import main
from parcella.datasets import Section, simulate_cohort
from parcella.io import joined_ids

IDS = {
    "distinct": lambda section, spot: f"é{section}·{spot}",
    "repeated": lambda section, spot: f"cell{spot}",
    "barcodes": lambda section, spot: f"{spot:016b}-1".replace("0", "A").replace("1", "C", 16),
    "repeated within a file": lambda section, spot: f"cell{spot // 2}",
}


def written(folder, kind="repeated"):
    study = simulate_cohort([Section(200)] * 3, n_genes=60, n_domains=3, effect=1.5)
    study.obs["keep"] = np.arange(600) % 7 > 0
    for i in range(3):
        part = study[200 * i : 200 * (i + 1)].copy()
        part.obs_names = [IDS[kind](i, spot) for spot in range(200)]
        part.write_h5ad(folder / f"s{i}.h5ad")
    return sorted(folder.glob("*.h5ad"))


def take_for_large(monkeypatch):
    monkeypatch.setattr(joined_ids, "MANY_SPOTS", 300)
    monkeypatch.setattr(scratch, "MAPPED_BYTES", 1)
    monkeypatch.setattr(scratch, "SPARE_BYTES", 0)


def is_mapped(array):
    return array is not None and (isinstance(array, np.memmap) or is_mapped(array.base))


@pytest.mark.parametrize("kind", IDS)
def test_the_command_writes_the_same_files(tmp_path, monkeypatch, kind):
    small, large = tmp_path / "small", tmp_path / "large"
    command = ["run", *map(str, written(tmp_path, kind)), "--mask", "keep", "--domains", "3,4"]
    assert main([*command, "--out", str(small)]) == 0
    take_for_large(monkeypatch)
    assert main([*command, "--out", str(large)]) == 0
    for table in small.glob("*.csv"):
        assert (large / table.name).read_bytes() == table.read_bytes()
    one, other = (anndata.read_h5ad(folder / "result.h5ad") for folder in (small, large))
    pd.testing.assert_frame_equal(one.obs, other.obs)
    assert list(other.obs["original_id"]) == [IDS[kind](i, j) for i in range(3) for j in range(200)]
    assert other.obs_names.is_unique
    assert other.obs_names[-1].endswith("_s2") == (kind != "distinct")
    for key in one.obsm:
        np.testing.assert_array_equal(one.obsm[key], other.obsm[key])


@pytest.mark.parametrize(("limit", "packed"), [(599, True), (600, False)])
def test_both_sides_of_many(tmp_path, monkeypatch, limit, packed):
    monkeypatch.setattr(joined_ids, "MANY_SPOTS", limit)
    study = parcella.read(written(tmp_path))
    for ids in study.obs_names, study.obs["original_id"]:
        assert ids.dtype == "str"
        # A file is mapped for reading only.
        assert pa.array(ids.array).buffers()[-1].is_mutable != packed
    study.write_h5ad(tmp_path / "study.h5ad")
    assert study["cell7_s1"].obs["original_id"].item() == "cell7"


def test_the_ids_of_a_study_are_never_all_held_as_python_strings(tmp_path):
    ids = pd.Index([f"{spot:0100}" for spot in range(5000)])
    section = anndata.AnnData(
        obs=pd.DataFrame(index=ids), X=sparse.eye_array(5000, 3, format="csr")
    )
    section.obsm["spatial"] = np.random.default_rng(0).random((5000, 2))
    for path in (paths := [tmp_path / f"s{i}.h5ad" for i in range(30)]):
        section.write_h5ad(path)
    parcella.read(paths[:2], stream=True)
    tracemalloc.start()
    parcella.read(paths, stream=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sys.getsizeof(ids[0]) * len(ids) * len(paths)


def test_results_in_files_are_ordinary_arrays(tmp_path, monkeypatch):
    take_for_large(monkeypatch)
    study = parcella.read(written(tmp_path), stream=True)
    parcella.find_domains(study, 3)
    assert all(is_mapped(study.obsm[key]) for key in ("spatial", "X_domain"))
    assert type(study.obsm["X_domain"]) is np.ndarray
    first = study.obsm["X_domain"].copy()
    study.obsm["X_domain"][:] = 0
    parcella.find_domains(study, 3)
    np.testing.assert_array_equal(study.obsm["X_domain"], first)


@pytest.mark.parametrize(
    ("length", "spare", "mapped"), [(100, 1, True), (99, 1, False), (100, 0, False)]
)
def test_an_array_is_mapped_if_it_is_large_and_fits_on_the_disk(monkeypatch, length, spare, mapped):
    free = SimpleNamespace(free=scratch.SPARE_BYTES + 400 + spare)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: free)
    monkeypatch.setattr(scratch, "MAPPED_BYTES", 400)
    array = scratch.roomy((length,), np.dtype(np.float32))
    assert is_mapped(array) == mapped
    assert not array.any()


def test_two_sections_never_share_a_name(tmp_path):
    study = simulate_cohort([Section(100)] * 2, n_genes=30)
    study.obs["section"] = pd.Categorical(["b"] * 100 + ["c"] * 100)
    study.write_h5ad(tmp_path / "a.h5ad")
    study[:100].copy().write_h5ad(tmp_path / "a_b.h5ad")
    with pytest.raises(parcella.InputError, match="Two sections would be named 'a_b'"):
        parcella.read([tmp_path / "a.h5ad", tmp_path / "a_b.h5ad"])
