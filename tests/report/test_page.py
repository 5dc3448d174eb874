import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scanpy
from scipy import sparse

import parcella
from parcella import InputError
from parcella.pl.measures import Measure
from parcella.report import gene_maps, nouns, page
from parcella.report.layers import layer


@pytest.fixture
def counts_of(unpacked):
    """The counts in a page's data, by gene."""

    def read(data):
        genes, found = data["genes"], {}
        for bundle in genes["bundles"]:
            starts, steps, counts = (unpacked(bundle[key]) for key in ("starts", "steps", "counts"))
            for column, start, stop in zip(bundle["genes"], starts, starts[1:], strict=False):
                own = found[genes["names"][column]] = np.zeros(len(unpacked(genes["factors"])))
                own[np.cumsum(steps[start:stop])] = counts[start:stop]
        return found

    return read


def test_each_spot_carries_its_own_label_and_scanpys_expression(
    study, written, unpacked, counts_of
):
    adata = study()
    adata = adata[np.random.default_rng(0).permutation(adata.n_obs)].copy()
    adata.obs.loc[adata.obs_names[:30], "domain"] = np.nan
    text, data = written(adata)
    layout = data["layout"]
    ordered = adata[layout["names"]].copy()
    scanpy.pp.normalize_total(ordered)
    (reported,) = (each for each in data["result"]["labellings"] if each["reported"])
    assert np.array_equal(unpacked(reported), ordered.obs["domain"].cat.codes + 1)
    values = counts_of(data)["g1"] * unpacked(data["genes"]["factors"])
    assert values == pytest.approx(ordered[:, "g1"].X.ravel(), rel=0.001)
    microns = unpacked(layout["x"]) * layout["sections"][0]["microns"]
    assert microns - microns.min() == pytest.approx(ordered.obsm["spatial"][:, 0], abs=0.01)
    assert np.array_equal(unpacked(layout["section"]), ordered.obs["section"].cat.codes)
    assert "Unlabelled: 30" in text


@pytest.mark.parametrize("unit", [1, 1000, 0.37])
def test_every_gene_is_in_the_file_with_its_counts(study, written, counts_of, monkeypatch, unit):
    monkeypatch.setattr(gene_maps, "BUNDLE_COUNTS", 500)
    adata, rng = study(), np.random.default_rng(1)
    adata.X = adata.X * (rng.random(adata.shape) < rng.random(adata.n_vars) ** 3)
    adata.X[:, 5], adata.X[:, 0] = 0, adata.X[:, 0] * unit * rng.integers(1, 9, adata.n_obs)
    adata.X = sparse.csr_array(adata.X)
    text, data = written(adata)
    found = pd.DataFrame(counts_of(data))[adata.var_names].to_numpy()
    assert len(data["genes"]["bundles"]) > 2
    if unit < 1:  # values that are not counts are read on a scale of Parcella's own
        found = found * (adata.X.sum() / found.sum())
    assert found == pytest.approx(adata.X.toarray(), rel=0.001 * (unit < 1))
    assert "have a map" not in text


@pytest.mark.parametrize("seed", range(20))
def test_a_layer_keeps_every_value_to_a_hundredth_of_its_colour_scale(unpacked, seed):
    rng = np.random.default_rng(seed)
    values = (rng.standard_cauchy(500) + rng.normal()) * 10.0 ** rng.integers(-6, 7)
    values = np.rint(values) if seed % 3 == 0 else values
    values[:5] = np.nan
    packed = layer("", Measure("", "", values), np.arange(500))
    codes = unpacked(packed)
    restored = (codes[5:] + packed["offset"]) / 10.0 ** packed["digits"]
    assert np.array_equal(codes == 0, np.isnan(values))
    assert np.abs(restored - values[5:]).max() <= (packed["high"] - packed["low"]) / 100


def test_a_gene_has_no_value_in_a_section_that_did_not_measure_it(study, written, unpacked):
    adata = study()
    adata.X[392:, 1] = 0
    measured = {"A": True, "B": adata.var_names != "g1"}
    adata.varm["measured"] = pd.DataFrame(measured, adata.var_names)
    genes = written(adata)[1]["genes"]
    (lacking,) = (bundle["lacking"] for bundle in genes["bundles"])
    assert list(lacking) == ["1"]
    assert np.array_equal(np.isin(unpacked(genes["panels"]), lacking["1"]), np.arange(784) >= 392)


def test_a_section_whose_y_points_up_is_turned_over(study, written, unpacked):
    adata = study(sections=["A"])
    adata.uns["spatial"] = {"A": {"metadata": {"y_up": True, "platform": "CosMx"}}}
    text, data = written(adata)
    y = adata.obsm["spatial"][:, 1]
    assert np.corrcoef(unpacked(data["layout"]["y"]), y)[0, 1] == pytest.approx(-1)
    assert "392 cells" in text


def test_rows_are_cells_if_they_have_a_panel_and_lie_on_no_grid(study, written, monkeypatch):
    adata, rng = study(sections=["A"]), np.random.default_rng(0)
    adata.uns["domain"]["inferred"] = ["12 spots, such as 'spot-1', were left out."]
    adata.obsm["spatial"] += rng.normal(0, 0.7, (392, 2))  # as the spots of an ST array
    assert "392 spots" in written(adata)[0]
    adata.obsm["spatial"] = rng.random((392, 2)) * 300
    text = written(adata)[0]
    assert "identified in 392 cells" in text
    assert "12 cells, such as &#39;spot-1&#39;" in text
    assert "lie on no grid" in text
    assert not re.search(r"\bspots?\b(?!-)", text)
    assert "392 spots" in written(adata, cells=False)[0]
    monkeypatch.setattr(nouns, "LARGEST_PANEL", 11)
    assert "392 spots" in written(adata)[0]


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
    assert [each["low"] for each in data["result"]["layers"] if each["name"] == "Counts"] == [7]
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
    text, _ = written(study(), comparison=comparison, share_comparison=shares)
    assert "1 20% → 40% adj. p 0.03 1 gene g4 +1.0 1 gene g5 -2.0" in text
    assert "2 – Genes not compared: too few spots" in text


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
    assert [each["name"] for each in data["result"]["layers"]] == ["Confidence"]
    adata.obs["domain"] = pd.Categorical(["1"] * adata.n_obs)
    text, _ = written(adata)
    assert "Domain 1 100%" in text


@pytest.mark.parametrize(("limit", "room"), [("MOST_BYTES", 2000), ("MOST_COUNTS", (1200, 0, 0))])
def test_large_data_is_cut_down_and_the_page_says_so(
    study, written, counts_of, monkeypatch, limit, room
):
    monkeypatch.setattr(page, "MOST_SPOTS", 392)
    monkeypatch.setattr(gene_maps, "BUNDLE_COUNTS", 1)
    monkeypatch.setattr(gene_maps, limit, room)
    adata = study()[:, ::-1].copy()
    text, data = written(adata)
    genes = counts_of(data)
    assert "The map shows 392 of the spots" in text
    assert list(genes)[:3] == ["g0", "g1", "g2"]  # the markers, though they are the last columns
    assert np.array_equal(genes["g1"], adata[data["layout"]["names"], "g1"].X.ravel())
    assert f"{len(genes)} of the 12 genes have a map" in text


def test_the_methods_name_their_sources_and_only_the_settings_in_use(layered, written):
    parcella.find_domains(layered, 4)
    layered.obs["arm"], layered.obs["mouse"] = np.arange(500) % 2, np.arange(500) % 6
    design = {"condition": "arm", "replicate": "mouse"}
    text, _ = written(
        layered,
        terms=parcella.enrich(layered, gene_sets={"Some": list(layered.var_names[:20])}),
        share_comparison=parcella.biology.compare_shares(layered, **design),
    )
    assert re.search(r"Gene sets \(.+\) were tested.*“(arm|mouse)”.*“(arm|mouse)”", text)
    assert "features.n_genes 2000" in text
    assert not re.search(r"image\.|joined_views|features.total|integrate|stitch", text)
    parcella.find_domains(layered, 4, use_rep="domain_features", key_added="again", library_key="")
    assert "n_genes" not in written(layered, key="again")[0]


def test_a_real_visium_report_has_every_gene_and_needs_no_heavy_import(shared_data, tmp_path):
    script = (
        "import sys, parcella; adata = parcella.read(sys.argv[1]);"
        "adata.obs['domain'] = adata.obsm['spatial'][:, 0].argsort().argsort() // 400;"
        "parcella.write_report(adata, sys.argv[2]); print(*sys.modules)"
    )
    paths = shared_data / "formats" / "visium_cytassist", tmp_path / "report.html"
    modules = subprocess.check_output([sys.executable, "-c", script, *paths], text=True).split()
    assert not {"matplotlib", "torch", "numba", "sklearn", "igraph"} & set(modules)
    assert "data:image/jpeg" in paths[1].read_text(encoding="utf-8")
    assert "genes have a map" not in paths[1].read_text(encoding="utf-8")
    assert paths[1].stat().st_size < 10e6
