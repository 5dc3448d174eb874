"""Nested numbers of domains, and what the chosen number includes and leaves out."""

import itertools

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella.clustering.refinement import refine_borders
from parcella.core.shards import Shards
from parcella.core.tissue import Frame
from parcella.datasets import simulate
from parcella.graphs.diffusion import Diffusion
from parcella.graphs.neighbours import tissue_graph


@pytest.mark.parametrize("seed", range(6))
def test_numbers_asked_for_together_nest_and_the_first_is_as_it_would_be_alone(layered, seed):
    numbers = (np.random.default_rng(seed).permutation(12)[:4] + 1).tolist()
    options = {"clusterer": ["consensus", "kmeans"][seed % 2], "random_state": seed}
    alone = parcella.find_domains(layered, numbers[0], copy=True, **options).obs["domain"]
    parcella.find_domains(layered, numbers, **options)
    assert (layered.obs["domain"] == alone).all()
    levels = layered.obsm["domain_alternatives"].assign(**{str(numbers[0]): alone})
    falling = sorted(numbers, reverse=True)
    assert [levels[str(k)].nunique() for k in falling] == falling
    for finer, coarser in itertools.pairwise(falling):
        assert levels.groupby(str(finer), observed=True)[str(coarser)].nunique().max() == 1


def test_a_finer_level_splits_where_the_tissue_does_and_a_chosen_number_has_two_levels():
    adata = simulate(n_spots=1500, n_genes=200, n_domains=6, effect=1.5)
    parcella.find_domains(adata, [3, 6])
    assert adjusted_rand_score(adata.obs["annotation"], adata.obs["domain_6"]) > 0.85
    parcella.find_domains(adata)
    assert [adata.obs[key].nunique() for key in ("domain_3", "domain", "domain_12")] == [3, 6, 12]


def section(means, points, rng):
    return anndata.AnnData(rng.poisson(means).astype(np.float32), obsm={"spatial": points})


def test_rare_repeated_niches_get_a_domain_without_being_asked_for():
    rng = np.random.default_rng(3)
    points = rng.random((4000, 2))
    niche = cdist(points, rng.random((15, 2))).min(axis=1) < 0.033
    kind = np.where(niche, 2, points[:, 0] > 0.5)
    profiles = rng.lognormal(-0.7, 0.8, 150) * (
        1 + 3 * (np.arange(150) // 10 == np.arange(3)[:, None])
    )
    adata = section(profiles[kind], points, rng)
    parcella.find_domains(adata)
    table = pd.crosstab(adata.obs["domain"], niche)
    assert (2 * table[True] / (table.sum(axis=1) + niche.sum())).max() > 0.8


@pytest.mark.parametrize("seed", range(2))
def test_one_faint_gradient_gives_few_domains_and_little_confidence(seed):
    rng = np.random.default_rng(seed)
    points, means = rng.random((2500, 2)), np.tile(rng.lognormal(0, 0.5, 800), (2500, 1))
    means[:, 0] = 4 * (1 + points[:, 1])
    adata = section(means, points, rng)
    parcella.find_domains(adata)
    assert adata.uns["domain"]["supported"]
    assert adata.obs["domain"].nunique() <= 3
    assert adata.obs["domain_confidence"].mean() < 0.2


def test_refinement_leaves_the_regions_of_cells_whose_types_are_all_that_is_known():
    rng = np.random.default_rng(0)
    points = rng.random((4000, 2))
    regions = (points[:, 0] * 3).astype(int)
    types = np.where(rng.random(4000) < 0.4, regions, rng.geometric(0.4, 4000).clip(max=12) - 1)
    features = np.eye(12, dtype=np.float32)[types]
    frame = Frame(features - features.mean(0), points, Diffusion.over(tissue_graph(points), 16))
    assert (refine_borders(regions, Shards([frame], [4000])) == regions).mean() > 0.95


def test_a_column_of_cell_types_can_be_all_the_input(ari):
    cells = simulate(n_spots=3000, n_genes=20, n_domains=3, platform="cells", effect=2)
    adata = anndata.AnnData(obs=cells.obs, obsm={"spatial": cells.obsm["spatial"]})
    adata.obs.loc[adata.obs_names[::10], "cell_type"] = np.nan
    parcella.find_domains(adata, 3, use_rep="cell_type")
    assert ari(adata) > 0.85
    with pytest.raises(parcella.InputError, match="3,000 different values"):
        parcella.find_domains(
            anndata.AnnData(obs=cells.obs.assign(id=cells.obs_names), obsm=adata.obsm), use_rep="id"
        )
