import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import parcella
from parcella import biology
from parcella.biology.genes.marker_rule import is_depleted

DENSE = {"domain": "1", "gene": "A", "padj": 0.01, "auc": 0.7, "log2_fold_change": 1.0}
DENSE |= {"detected_in": 1.0, "detected_out": 1.0, "n_detected": 50}
SPARSE = DENSE | {"auc": 0.52, "detected_in": 0.08, "detected_out": 0.0}


@pytest.mark.parametrize(
    ("row", "column", "passing", "failing"),
    [
        (DENSE, "padj", 0.049, 0.051),
        (DENSE, "auc", 0.551, 0.549),
        (DENSE, "log2_fold_change", 0.26, 0.24),
        (DENSE, "n_detected", 5, 4),
        (SPARSE, "detected_in", 0.051, 0.049),
        (SPARSE, "detected_out", 0.034, 0.035),  # Cohen's h is 0.203 and 0.197
    ],
)
def test_both_sides_of_each_threshold(row, column, passing, failing):
    table = pd.DataFrame([row | {column: value} for value in (passing, failing)])
    assert biology.top_markers(table)[column].tolist() == [passing]


def test_a_table_saved_without_the_number_of_spots_still_serves():
    assert len(biology.top_markers(pd.DataFrame([DENSE]).drop(columns="n_detected"))) == 1


def test_of_two_domains_the_markers_of_one_are_depleted_in_the_other(tissue):
    tissue.obs["domain"] = np.where(tissue.obs["domain"] == "Layer 1", "a", "b")
    table = parcella.markers(tissue)
    lower = set(table["gene"][is_depleted(table) & (table["domain"] == "b")])
    assert lower == set(biology.top_markers(table, 999).query("domain == 'a'")["gene"]) != set()


@pytest.mark.parametrize("n_spots", [2, 4, 5, 15])
def test_a_gene_in_few_spots_rises_about_as_many_fold(n_spots):
    counts = np.full((2000, 3), 500, np.float32)
    counts[:, 0] = np.arange(2000) < n_spots
    adata = anndata.AnnData(counts)
    adata.obs["domain"] = np.where(np.arange(2000) < 30, "niche", "rest")
    table = parcella.markers(adata, "niche").query("gene == '0'")
    assert table["log2_fold_change"].item() == pytest.approx(np.log2(n_spots + 1), abs=0.25)
    assert table["padj"].item() < 1e-9
    assert len(biology.top_markers(table)) == (n_spots >= 5)


def test_a_domain_without_markers_is_called_that_everywhere(tissue, tmp_path, caplog):
    mixed = np.random.default_rng(0).random(tissue.n_obs) < 0.3
    tissue.obs["domain"] = tissue.obs["domain"].astype(str).mask(mixed, "Mixed")
    markers = parcella.markers(tissue)
    assert caplog.messages == ["Domain Mixed has no markers."]
    summary = biology.summary(tissue, markers=markers).query("note != ''")
    flagged = biology.domain_quality(tissue).query("flagged")
    for table, column in (summary, "note"), (flagged, "reason"):
        assert table[["domain", "n_markers"]].to_numpy().tolist() == [["Mixed", 0]]
        assert table[column].item().startswith("No markers")
    assert not flagged["low_quality"].item()
    parcella.write_report(tissue, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Domain Mixed has no markers." in page
    assert "Low quality alone" not in page


def test_a_domain_that_was_not_tested_is_not_said_to_lack_markers(tissue):
    partial = biology.domain_quality(tissue, markers=parcella.markers(tissue, "Layer 1"))
    assert partial["n_markers"].isna().tolist() == [False, True, True, True]
    tissue.obs["domain"] = "all"
    assert not pd.concat([partial, biology.domain_quality(tissue)])["flagged"].any()


def test_background_has_no_markers_however_many_cells_make_it_significant():
    rng, shares = np.random.default_rng(0), np.full((2, 200), 0.6 / 198)
    shares[:, :2] = [[0.05, 0.05], [0.2, 0.2]]
    counts = rng.poisson(np.repeat(6 * shares / shares.sum(axis=1, keepdims=True), 20_000, axis=0))
    adata = anndata.AnnData(sparse.csr_matrix(counts, dtype=np.float32))
    adata.obs["domain"] = np.repeat(["background", "tissue"], 20_000)
    table = parcella.markers(adata)
    assert len(table.query("padj < 0.05 and log2_fold_change > 0.25")) > 150
    assert sorted(biology.top_markers(table)["gene"]) == ["0", "1"]


@pytest.mark.parametrize("share", [1, 0.05], ids=["whole", "60 counts a spot"])
def test_the_known_markers_of_the_layers_survive(cortex, share):
    cortex = cortex.copy()
    cortex.X.data[:] = np.random.default_rng(0).binomial(cortex.X.data.astype(int), share)
    cortex.X.eliminate_zeros()
    top = biology.top_markers(parcella.markers(cortex))
    known = {("Layer2", "HPCAL1"), ("Layer4", "NEFM"), ("Layer5", "PCP4"), ("WM", "MBP")}
    assert known <= set(zip(top["domain"], top["gene"], strict=True))
