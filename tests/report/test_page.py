import base64
import re
import subprocess
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
import scanpy

import parcella
from parcella import InputError
from parcella.report import layers, payload


def unpacked(item, dtype):
    return np.frombuffer(zlib.decompress(base64.b64decode(item["packed"])), dtype)


def test_each_spot_carries_its_own_label_and_scanpys_expression(study, written):
    adata = study()
    adata = adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()
    adata.obs.loc[adata.obs_names[:30], "domain"] = np.nan
    text, data = written(adata)
    ordered = adata[data["names"]].copy()
    scanpy.pp.normalize_total(ordered)
    (reported,) = (labelling for labelling in data["labellings"] if labelling["reported"])
    assert np.array_equal(unpacked(reported, "<u2"), ordered.obs["domain"].cat.codes + 1)
    (layer,) = (layer for layer in data["layers"] if layer["name"] == "g1")
    values = np.log1p(ordered[:, "g1"].X.ravel()).clip(max=layer["high"])
    assert unpacked(layer, "u1") / 254 * layer["high"] == pytest.approx(values, abs=0.01)
    first = data["sections"][0]
    microns = unpacked(data["x"], "<u2")[: first["stop"]] * first["microns"]
    assert microns - microns.min() == pytest.approx(ordered.obsm["spatial"][:392, 0], abs=0.01)
    assert "Unlabelled: 30" in text


def test_a_gene_has_no_value_in_a_section_that_did_not_measure_it(study, written):
    adata = study()
    adata.X[392:, 1] = 0
    measured = {"A": True, "B": adata.var_names != "g1"}
    adata.varm["measured"] = pd.DataFrame(measured, adata.var_names)
    _, data = written(adata)
    layers = {layer["name"]: layer for layer in data["layers"]}
    assert np.array_equal(unpacked(layers["g1"], "u1") == 255, np.arange(784) >= 392)
    assert (layers["g1"]["gaps"], layers["g0"]["gaps"]) == ("not measured", "")


def test_a_section_whose_y_points_up_is_turned_over(study, written):
    adata = study(sections=["A"])
    adata.uns["spatial"] = {"A": {"metadata": {"y_up": True, "platform": "CosMx"}}}
    text, data = written(adata)
    y = adata[data["names"]].obsm["spatial"][:, 1]
    assert np.corrcoef(unpacked(data["y"], "<u2"), y)[0, 1] == pytest.approx(-1)
    assert "392 cells" in text


def test_notices_appear_only_when_they_apply(study, written):
    adata = study()
    text, _ = written(adata)
    assert "do not support" not in text
    assert "low quality" not in text
    poor = (adata.obs["domain"] == "2").to_numpy()
    sound = adata.X[adata.obs["domain"] == "3"][: poor.sum()]
    adata.X[poor] = np.random.default_rng(0).binomial(sound.astype(int), 0.1)
    adata.uns["domain"]["supported"] = np.False_
    text, _ = written(adata)
    assert "The data do not support these domains." in text
    assert "Low quality alone may explain domain 2." in text


def test_a_given_quality_table_is_used_unless_it_is_of_other_spots(study, written):
    adata = study()
    quality = parcella.biology.quality(adata).assign(counts=7.0, own_column=1)
    _, data = written(adata, quality=quality)
    assert [layer["low"] for layer in data["layers"] if layer["name"] == "Counts"] == [7]
    with pytest.raises(InputError, match="other spots"):
        written(adata, quality=quality[::-1])


def test_curated_names_follow_and_older_tables_are_refused(study, written, tmp_path):
    adata = study()
    older = parcella.markers(adata)
    parcella.biology.rename(adata, {"1": "White matter"})
    with pytest.raises(InputError, match=r"markers has the domains \['1'\]"):
        written(adata, markers=older)
    with pytest.raises(InputError, match="terms lacks the columns"):
        written(adata, terms=older)
    assert not list(tmp_path.iterdir())
    text, _ = written(adata)
    assert "White matter g0" in text
    assert "rename 1 White matter" in text


def test_a_comparison_lists_the_significant_genes_and_the_skipped_domains(study, written):
    design = {"domain": "1", "condition": "drug", "reference": "none"}
    genes = {"gene": ["g4", "g5", "g6"], "log2_fold_change": [1, -2, 3], "padj": [0.01, 0.02, 0.2]}
    comparison = pd.DataFrame(genes | design)
    comparison.attrs["skipped"] = {"2": "too few spots"}
    shares = pd.DataFrame([design | {"share": 0.4, "reference_share": 0.2, "padj": 0.03}])
    text, data = written(study(), comparison=comparison, share_comparison=shares)
    assert "1 20% → 40% adj. p 0.03 1 gene g4 +1.0 1 gene g5 -2.0" in text
    assert "2 – Genes not compared: too few spots" in text
    assert {"g4", "g5"} <= {layer["name"] for layer in data["layers"]}


def test_the_methods_claim_only_what_was_done(study, written):
    adata = study()
    adata.uns["domain"]["params"] |= {"clusterer": "kmeans", "settings": {"clusterer": "mixture"}}
    text, _ = written(adata)
    assert "random seed 7" in text
    assert "by k-means" in text
    assert "clusterer kmeans" in text
    assert "Wilcoxon" in text
    assert not re.search("hypergeometric|PyDESeq2|Moran", text)
    text, _ = written(adata, key="section", spatial_genes=parcella.spatial_genes(adata))
    assert "were given" in text
    assert "measured by Moran" in text


def test_a_page_is_written_without_counts_or_with_one_domain(study, written):
    adata = study()
    text, data = written(adata[:, []].copy())
    assert "Markers are left out. There are no counts" in text
    assert [layer["name"] for layer in data["layers"]] == ["Confidence"]
    adata.obs["domain"] = pd.Categorical(["1"] * adata.n_obs)
    text, _ = written(adata)
    assert "Domain 1 100%" in text


def test_large_data_is_cut_down_and_the_page_says_so(study, written, monkeypatch):
    monkeypatch.setattr(payload, "MOST_SPOTS", 392)
    monkeypatch.setattr(layers, "GENE_BYTES", 250)
    monkeypatch.setattr(layers, "MOST_FINE_SPOTS", 100)
    text, data = written(study())
    genes = [layer for layer in data["layers"] if layer["group"] == "Genes"]
    assert len(unpacked(data["x"], "<u2")) == 392
    assert "The map shows 392 of the spots" in text
    assert sum(len(layer["packed"]) for layer in genes) <= 250
    assert len(np.unique(unpacked(genes[0], "u1"))) <= 16
    assert f"only the best {len(genes)} genes" in text


def test_a_real_visium_report_is_small_and_needs_no_heavy_import(shared_data, tmp_path):
    script = (
        "import sys, parcella; adata = parcella.read(sys.argv[1]);"
        "adata.obs['domain'] = adata.obsm['spatial'][:, 0].argsort().argsort() // 400;"
        "parcella.write_report(adata, sys.argv[2]); print(*sys.modules)"
    )
    paths = shared_data / "formats" / "visium_cytassist", tmp_path / "report.html"
    modules = subprocess.check_output([sys.executable, "-c", script, *paths], text=True).split()
    assert not {"matplotlib", "torch", "numba", "sklearn", "igraph"} & set(modules)
    assert "data:image/jpeg" in paths[1].read_text(encoding="utf-8")
    assert paths[1].stat().st_size < 10e6
