import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import stats

import parcella
from parcella import biology
from parcella.biology.labelled import Labelled


@pytest.fixture
def halves():
    """A grid of 20 × 20 with the boundary at x = 7.5, and 10 µm to a unit."""
    points = np.indices((20, 20)).reshape(2, -1).T.astype(float)
    x = points[:, 0]
    means = np.column_stack([x + 1, 20 * (np.abs(x - 7) < 1) + 1, np.full((400, 2), [300, 0])])
    adata = AnnData(np.random.default_rng(0).poisson(means), obsm={"spatial": points})
    adata.var_names = ["rising", "margin", "flat", "absent"]
    adata.obs["domain"] = np.where(x < 8, "in", "out")
    adata.uns["spatial"] = {"any": {"scalefactors": {"microns_per_pixel": 10}}}
    return adata


def test_distance_to_a_straight_boundary_ignores_specks(halves):
    halves.obs.loc[["45", "350"], "domain"] = ["out", "in"]
    halves.obs.loc["0", "domain"] = None
    distance = biology.boundary_distance(halves, "in")
    expected = 10 * (halves.obsm["spatial"][:, 0] - 7.5)
    np.testing.assert_allclose(distance, [np.nan, *expected[1:]])
    assert distance.attrs["unit"] == "µm"


def test_a_section_without_the_domain_has_no_distance(halves):
    halves.obs["section"] = np.where(halves.obsm["spatial"][:, 0] < 12, "a", "b")
    distance = biology.boundary_distance(halves, "in")
    assert (distance.isna() == (halves.obs["section"] == "b")).all()
    halves.obs["domain"] = "in"
    with pytest.raises(parcella.InputError, match="no boundary"):
        biology.boundary_distance(halves, "in")


def test_genes_along_the_boundary_agree_with_scipy(halves):
    table = biology.boundary_genes(halves, "in").set_index("gene")
    values, x = Labelled(halves).values.read().toarray(), halves.obsm["spatial"][:, 0]
    assert table.loc["rising", "correlation"] == pytest.approx(stats.spearmanr(x, values[:, 0])[0])
    expected = stats.kruskal(*values[:, 1].astype(float).reshape(20, 20)).pvalue
    assert np.log(table.loc["margin", "pval"]) == pytest.approx(np.log(expected))
    assert (table.loc["margin", "peak"], table.loc["absent", "pval"]) == (-5, 1)
    profile = biology.boundary_profile(halves, "in", "margin", within=20)
    np.testing.assert_allclose(profile["distance"], [-15, -5, 5, 15])
    means = values[:, 1].reshape(20, 20).mean(axis=1)
    np.testing.assert_allclose(profile["expression"], means[6:10], rtol=1e-5)


def test_distance_from_white_matter_orders_the_cortical_layers(cortex):
    order = {"WM": 0} | {f"Layer{i}": 7 - i for i in range(1, 7)}
    layers = cortex.obs["annotation"].astype(object).map(order)
    assert biology.boundary_distance(cortex, "WM").corr(layers, "spearman") >= 0.9


def test_composition_from_labels_and_from_proportions(tissue):
    domains = tissue.obs["domain"]
    for source, expected in {
        "cell_type": pd.crosstab(domains, tissue.obs["cell_type"], normalize="index"),
        "proportions": tissue.obsm["proportions"].groupby(domains, observed=True).mean(),
    }.items():
        table = biology.composition(tissue, source)
        shares = table.pivot(index="domain", columns="cell_type", values="share")
        np.testing.assert_allclose(shares, expected, rtol=1e-5)
    overall = tissue.obsm["proportions"]["Type A"].mean()
    assert table["log2_enrichment"][0] == pytest.approx(np.log2(table["share"][0] / overall))
    with pytest.raises(parcella.InputError, match="no 'types'"):
        biology.composition(tissue, "types")
