"""The export, added to objects by R itself."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import parcella

OBJECTS = Path(__file__).parents[1] / "stores" / "r_objects"
NAMES, COLOURS = ["NA", "=Rinde ä", "10"], ["#ff0000", "#00ff00", "#0000ff"]
REPORT = """
write.csv(columns[c("domain", "domain_confidence", "domain_2")], "added.csv", na = "")
writeLines(c(levels(columns$domain), names(colours), colours), "colours.txt")
"""


def in_r(package, script, folder):
    if shutil.which("Rscript") is None:
        pytest.skip("R is not installed")
    start = f"if (!suppressMessages(require({package}))) quit(status = 77)\n"
    (folder / "test.R").write_text(f'{start}source("add_domains.R")\n{script}', encoding="utf-8")
    done = subprocess.run(["Rscript", "test.R"], cwd=folder, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip(f"R has no {package}")
    assert done.returncode == 0, done.stderr


@pytest.fixture(autouse=True)
def utf8(monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")


def exported(adata, folder):
    """What R should hold for each spot."""
    rng = np.random.default_rng(0)
    codes, other = rng.integers(-1, 3, adata.n_obs), rng.integers(0, 3, adata.n_obs)
    adata.obs["domain"] = pd.Categorical.from_codes(codes, NAMES)
    adata.obs["domain_confidence"] = rng.random(adata.n_obs).round(3)
    adata.obsm["domain_alternatives"] = pd.DataFrame({"2": other}, adata.obs_names)
    adata.uns["domain_colors"] = COLOURS
    parcella.io.write_r(adata[rng.permutation(adata.n_obs)], folder)
    columns = np.array([*NAMES, ""])[codes], adata.obs["domain_confidence"].astype(str)
    return np.c_[*columns, np.array(["", "1", "2"])[other]].tolist()


def assert_added(folder, expected):
    added = pd.read_csv(folder / "added.csv", dtype=str, na_filter=False)
    assert added.iloc[:, 1:].to_numpy().tolist() == expected
    colours = (folder / "colours.txt").read_text(encoding="utf-8").splitlines()
    assert colours == [*NAMES, *NAMES, *COLOURS]


def test_back_into_the_seurat_object_that_was_read(tmp_path):
    expected = exported(parcella.read(path := OBJECTS / "seurat4.rds"), tmp_path)
    script = f"""object <- add_domains(suppressMessages(UpdateSeuratObject(readRDS("{path}"))))
    columns <- object[[]]; colours <- Misc(object, "domain_colours")"""
    in_r("SeuratObject", script + REPORT, tmp_path)
    assert_added(tmp_path, expected)


def test_into_a_seurat_object_whose_barcodes_merging_changed(tissue, tmp_path):
    tissue.ids = [
        "".join(row) + "-1" for row in np.random.default_rng(0).choice(list("ACGT"), (24, 16))
    ]
    folder = tissue.visium(tmp_path / "outs")
    expected = exported(parcella.read({"a": folder, "b": folder}), tmp_path)
    (tmp_path / "ids.txt").write_text("\n".join(tissue.ids) + "\n")
    script = """counts <- matrix(1, 2, 24, dimnames = list(c("A", "B"), readLines("ids.txt")))
    object <- merge(CreateSeuratObject(counts), CreateSeuratObject(counts))
    stopifnot(inherits(try(add_domains(object), silent = TRUE), "try-error"))
    object <- add_domains(object, sections = rep(c("a", "b"), each = 24))
    columns <- object[[]]; colours <- Misc(object, "domain_colours")"""
    in_r("SeuratObject", script + REPORT, tmp_path)
    assert_added(tmp_path, expected)


def test_back_into_an_experiment_whose_ids_repeat(tmp_path):
    expected = exported(parcella.read(path := OBJECTS / "experiment.rda"), tmp_path)
    script = f"""setClass("SpatialExperiment", contains = "SingleCellExperiment")
    load("{path}"); object <- add_domains(experiment)
    columns <- as.data.frame(colData(object), row.names = 1:48)
    colours <- metadata(object)$domain_colours"""
    in_r("SingleCellExperiment", script + REPORT, tmp_path)
    assert_added(tmp_path, expected)


def test_levels_keep_their_names_and_order(layered, tmp_path):
    parcella.find_domains(layered, [4, 2, 7])
    parcella.biology.rename(layered, {"1": "Top"})
    parcella.io.write_r(layered, tmp_path)
    script = """ids <- read.csv("domains_for_r.csv", colClasses = "character")$spot
    object <- add_domains(CreateSeuratObject(matrix(1, 2, 500, dimnames = list(c("A", "B"), ids))))
    for (key in c("domain_2", "domain_7"))
      writeLines(c(levels(object[[]][[key]]), as.character(object[[]][[key]])), key)"""
    in_r("SeuratObject", script, tmp_path)
    for key in "domain_2", "domain_7":
        expected = [*layered.obs[key].cat.categories, *layered.obs[key]]
        assert (tmp_path / key).read_text().splitlines() == expected
