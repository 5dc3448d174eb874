import random

import numpy as np
import pandas as pd
import pytest
import scanpy
from matplotlib.colors import to_hex
from matplotlib.text import Text
from sklearn.metrics import silhouette_score

import parcella
from parcella import InputError, biology, pl


def logged(adata, genes):
    adata = adata.copy()
    scanpy.pp.normalize_total(adata)
    return np.log1p(adata[:, genes].to_df()).groupby(adata.obs["domain"], observed=True)


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_the_dot_plot_shows_detection_and_mean_of_the_top_markers(tissue):
    genes = list(parcella.biology.top_markers(parcella.markers(tissue), 2)["gene"].unique())
    ax = pl.dotplot(tissue, n_markers=2)
    groups, dots = logged(tissue, genes), ax.collections[0]
    detected, means = groups.agg(lambda values: (values > 0).mean()).to_numpy(), groups.mean()
    assert ticks(ax.xaxis) == genes
    assert dots.get_sizes() / dots.get_sizes().max() == pytest.approx(
        detected.ravel() / detected.max()
    )
    scaled = (means - means.min()) / (means.max() - means.min())
    assert np.ravel(dots.get_array()).data == pytest.approx(scaled.to_numpy().ravel(), abs=1e-4)


def test_violins_mark_each_domains_median_and_sum_a_repeated_name(tissue):
    first, second = tissue.var_names[:2]
    summed = tissue.copy()
    summed.X = summed.X.toarray()
    summed.X[:, 0], summed.X[:, 1] = summed.X[:, :2].sum(axis=1), 0
    tissue.var_names = [first if name == second else name for name in tissue.var_names]
    medians = [line.get_ydata()[0] for line in pl.violin(tissue, first).lines[1::2]]
    assert medians == pytest.approx(logged(summed, [first]).median()[first].tolist(), abs=1e-5)


def test_a_gene_that_a_section_did_not_measure_is_never_drawn_as_zero(tissue):
    gene, obs = tissue.var_names[0], tissue.obs
    lacking = ((obs["domain"] == "1") | (np.arange(tissue.n_obs) % 2 == 0)).to_numpy()
    obs["section"], tissue.X = np.where(lacking, "b", "a"), tissue.X.toarray()
    tissue.X[:, 0] = (tissue.X[:, 0] + 3) * ~lacking
    measured = {"a": True, "b": tissue.var_names != gene}
    tissue.varm["measured"] = pd.DataFrame(measured, tissue.var_names)
    depth = tissue.X[:, 1:].sum(axis=1)
    values = pd.Series(np.log1p(tissue.X[:, 0] / depth * np.median(depth)), obs.index)[~lacking]
    ax = pl.violin(tissue, gene)
    medians = values.groupby(obs["domain"], observed=True).median()
    assert [line.get_ydata()[0] for line in ax.lines[1::2]] == pytest.approx(list(medians))
    assert [(text.get_text(), text.get_position()[0]) for text in ax.texts] == [("not measured", 0)]
    dots, *_, crosses = pl.dotplot(tissue, gene).collections
    assert set(np.ma.compressed(np.ma.masked_invalid(dots.get_sizes()))) == {170}
    assert crosses.get_offsets().tolist() == [[0, 0]]
    for denoised in (False, True):
        shades = [
            ax.collections[0].get_facecolors() for ax in pl.genes(tissue, gene, denoised=denoised)
        ]
        assert ["#c4c7cc" in map(to_hex, own) for own in shades] == [False, True]
        assert len(np.unique(shades[1], axis=0)) == 1


def test_shares_by_patient_name_the_private_domains(tissue):
    obs = tissue.obs
    obs["patient"] = np.where((obs["domain"] == "4") | (np.arange(tissue.n_obs) % 2), "P1", "P2")
    ax = pl.shares(tissue, by="patient")
    shares = pd.crosstab(obs["domain"], obs["patient"], normalize="columns")
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(shares.to_numpy().ravel())
    assert (ticks(ax.yaxis), ax.get_ylabel()) == (["P1", "P2"], "patient")
    entries = [text.get_text() for text in ax.get_legend().texts]
    assert entries[2:] == ["3: shared by 2 of 2", "4: private to “P1”"]


def test_charts_of_very_many_sections_stay_small(tissue):
    tissue.obs["section"] = (np.arange(tissue.n_obs) % 400).astype(str)
    ax = pl.shares(tissue)
    drawn = [np.subtract(*patch.get_data()[::2]) for patch in ax.patches]
    shares = pd.crosstab(tissue.obs["section"], tissue.obs["domain"], normalize="index")
    assert sorted(np.transpose(drawn).round(6).tolist()) == sorted(shares.to_numpy().tolist())
    assert ax.figure.get_size_inches().max() < 10
    entries = pl.umap(tissue, color="section", n_spots=50).get_legend().texts
    assert entries[-1].get_text() == "and 337 more"


def test_the_volcano_names_the_best_genes_without_overlap(tissue):
    table = parcella.markers(tissue)
    rows = table[(table["domain"] == "2") & (table["padj"] < 0.05)]
    ax = pl.volcano(table, 2)
    ax.figure.canvas.draw()
    higher = rows[rows["log2_fold_change"] > 0]
    assert ax.get_title("right") == f"{len(higher)} higher"
    assert ax.texts[0].get_text() in set(higher.nsmallest(1, "padj", keep="all")["gene"])
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    with pytest.raises(InputError, match="Name one of the domains"):
        pl.volcano(table)
    with pytest.raises(InputError, match="needs a table"):
        pl.volcano(tissue, 2)


def test_the_volcano_takes_a_comparison_with_untested_genes():
    table = pd.DataFrame({"gene": list("abc"), "log2_fold_change": [1, -2, np.nan]}).assign(
        padj=[0, 0.01, np.nan], domain="Core", condition="drug", reference="none"
    )
    ax = pl.volcano(table)
    assert ax.get_title() == "Core: drug against none"
    assert [text.get_text() for text in ax.texts] == ["a", "b"]


def test_bars_have_the_tables_lengths(tissue):
    sets = tissue.var.groupby("marker_of", observed=True).groups
    terms = parcella.enrich(tissue, sets).query("domain == '1'")
    widths = [bar.get_width() for bar in pl.enrichment(terms).patches]
    assert widths == pytest.approx(list(-np.log10(terms["padj"].sort_values())))
    tissue.obs["section"] = np.where(np.arange(tissue.n_obs) < 200, "a", "b")
    bars = pl.shares(tissue).patches
    shares = pd.crosstab(tissue.obs["domain"], tissue.obs["section"], normalize="columns")
    assert [bar.get_width() for bar in bars] == pytest.approx(shares.to_numpy().ravel())
    assert [to_hex(bar.get_facecolor()) for bar in bars[::2]] == tissue.uns["domain_colors"]
    shares = pd.crosstab(tissue.obs["cell_type"], tissue.obs["domain"], normalize="columns")
    bars = pl.composition(tissue, "cell_type").patches
    assert [bar.get_width() for bar in bars] == pytest.approx(shares.to_numpy().ravel())


def test_the_umap_separates_distinct_domains_and_repeats(tissue):
    state = random.getstate()
    first, second = (pl.umap(tissue, n_spots=200).collections[0] for _ in range(2))
    colours = [to_hex(colour) for colour in first.get_facecolors()]
    assert silhouette_score(first.get_offsets().data, colours) > 0.6
    assert np.array_equal(first.get_offsets(), second.get_offsets())
    assert random.getstate() == state


def test_spot_similarity_has_a_block_for_each_domain(tissue):
    matrix = pl.spot_similarity(tissue).images[0].get_array()
    codes = np.sort(tissue.obs["domain"].cat.codes)
    assert np.array_equal(matrix > 0.45, codes[:, None] == codes)


def test_curves_show_what_was_recorded(tissue):
    record = tissue.uns["domain"]
    record["evidence"] = pd.DataFrame({"n_domains": [5, 3, 4], "score": [0.2, 0.1, 0.6]})
    record["training"] = pd.DataFrame({"a": [3, 2, 1], "b": [np.nan, 5, 4], "phase": [1, 2, 2]})
    curve, used = pl.evidence(tissue).lines
    assert list(curve.get_ydata()) == [0.1, 0.6, 0.2]
    assert used.get_xydata().tolist() == [[4, 0.6]]
    first, _ = pl.training(tissue)
    assert first.lines[0].get_xydata().tolist() == [[1, 3], [2, 2], [3, 1]]
    assert first.lines[1].get_xdata()[0] == 1.5


def test_names_that_look_like_mathematics_stay_text(tissue):
    name = r"_$\nonsense{$"
    tissue.obs["domain"] = tissue.obs["domain"].cat.rename_categories({"1": name})
    tissue.obs["section"] = np.where(np.arange(tissue.n_obs) % 2, name, "b")
    tissue.var_names = [name, *tissue.var_names[1:]]
    for axes in (
        pl.domains(tissue),
        pl.genes(tissue, name),
        pl.violin(tissue, name),
        pl.dotplot(tissue, name),
        pl.similarity(tissue),
        pl.shares(tissue),
        pl.boundary_profile(tissue, name, name),
        pl.volcano(parcella.markers(tissue), name),
    ):
        figure = np.ravel(axes)[0].figure
        figure.canvas.draw()  # this fails if the name is parsed
        assert any(name in text.get_text().replace(r"\$", "$") for text in figure.findobj(Text))


def test_a_boundary_profile_can_come_from_a_layer(layered):
    expected = biology.boundary_profile(layered, "Layer 1", "Gene1", key="annotation")
    layered.layers["umi"], layered.X = layered.X, layered.X[:, ::-1]
    ax = pl.boundary_profile(layered, "Layer 1", "Gene1", key="annotation", layer="umi")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected["expression"])
