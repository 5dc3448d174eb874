import numpy as np
import pytest
import scanpy as sc
from anndata import AnnData
from scipy import sparse, stats
from sklearn.decomposition import PCA

from parcella import Features
from parcella.core import matrix
from parcella.core.shards import Shards
from parcella.datasets import simulate
from parcella.features import selection, survey
from parcella.features.extraction import project
from parcella.features.reduction import pooled_components, principal_components
from parcella.features.selection import (
    autocorrelation,
    beyond_chance,
    edges_once,
    standardised_variance,
)
from parcella.features.standardise import fit_scaling, moments, standardise, transform
from parcella.features.views import has_pattern
from parcella.graphs.neighbours import tissue_graph
from parcella.integration.correction import reduce_counts


def standardised(counts, settings):
    values, baseline = transform(sparse.csr_array(counts), settings)
    return standardise(values, baseline, fit_scaling(moments(values, baseline)), settings.clip)


def test_residuals_match_their_dense_definition(layered):
    counts = layered.X.toarray().astype(float)
    depths = counts.sum(1)
    expected = np.outer(depths, depths**-0.5 @ counts / np.sqrt(depths).sum())  # least squares
    residuals = (counts - expected) / counts.sum(1, keepdims=True) ** 0.75
    residuals = np.minimum(residuals / np.sqrt(np.square(residuals).mean(0)), 3)
    found = standardised(layered.X, Features(transform="residuals", clip=3))
    np.testing.assert_allclose(found.dense(), residuals, atol=1e-4)
    loadings = np.random.default_rng(0).normal(size=(counts.shape[1], 3))
    np.testing.assert_allclose(found.project(loadings), residuals @ loadings, atol=1e-3)


def test_the_papers_features_match_scanpy(layered):
    adata = AnnData(layered.X.toarray())
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.scale(adata)
    found = standardised(layered.X, Features(transform="log", clip=None)).dense()
    np.testing.assert_allclose(found, adata.X, rtol=2e-3, atol=1e-4)  # scanpy divides by n − 1


def test_variable_genes_match_seurat_v3():
    adata = simulate(n_spots=600, n_genes=1500)
    sc.pp.highly_variable_genes(adata, flavor="seurat_v3", n_top_genes=300)
    scores = standardised_variance(sparse.csr_array(adata.X))
    np.testing.assert_allclose(scores, adata.var["variances_norm"], rtol=0.03)


@pytest.mark.parametrize("width", [30, 700])
def test_principal_components_match_scikit_learn(width):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 5)) * [9, 7, 5, 3, 2] @ rng.normal(size=(5, width))
    values = (values + rng.normal(size=values.shape)).astype(np.float32)
    expected = PCA(5, svd_solver="full").fit_transform(values)
    np.testing.assert_allclose(abs(principal_components(values, 5)), abs(expected), atol=0.02)
    pooled = pooled_components(Shards([values[:70] + 50, values[70:] + 50], [70, 230]), 5, 0)
    np.testing.assert_allclose(abs(pooled.joined()), abs(expected), atol=0.02)


@pytest.mark.parametrize("rate", [0.01, 0.1, 5])
def test_the_autocorrelation_score_has_a_normal_tail_without_a_pattern(layered, rate):
    noise = np.random.default_rng(0).poisson(rate, (layered.n_obs, 8000)).astype(np.float32)
    scores = autocorrelation(noise, edges_once(tissue_graph(layered.obsm["spatial"])))
    assert 0.002 < (scores > 2.326).mean() < 0.02
    assert not beyond_chance(scores)


def test_outliers_side_by_side_are_no_pattern(layered):
    graph = tissue_graph(layered.obsm["spatial"])
    values = np.random.default_rng(0).normal(size=(layered.n_obs, 5))
    values[[0, graph.indices[0]], 0], values[[100, 300], 0] = 60, -60
    assert not has_pattern(values, graph)
    assert has_pattern(layered.obsm["spatial"] - layered.obsm["spatial"].mean(0), graph)


def test_spatial_selection_finds_the_markers_whatever_the_block_size(monkeypatch):
    adata = simulate(n_spots=800, n_genes=400, effect=1.5)
    counts = Shards([matrix.Matrix.of(sparse.csr_array(adata.X))], [800])
    samples = counts.holding(
        [survey.Subsample(np.arange(800), tissue_graph(adata.obsm["spatial"]))]
    )
    arguments = (
        counts,
        counts,
        samples,
        np.zeros(800, int),
        np.ones(1),
        Features(transform="residuals", n_genes=40),
    )
    whole = reduce_counts(*arguments)
    assert whole.patterned
    assert adata.var["marker_of"].iloc[whole.basis.genes].notna().mean() > 0.75  # of all, 0.24
    monkeypatch.setattr("parcella.features.gene_patterns.PATCH_SPOTS", (50, 50))
    monkeypatch.setattr(matrix, "BLOCK_SPOTS", 70)
    in_blocks = reduce_counts(*arguments)
    np.testing.assert_allclose(in_blocks.components.joined(), whole.components.joined(), atol=1e-4)
    scalings = whole.survey.scaling[whole.basis.genes][None]
    projected = project(counts.parts[0], arguments[3], scalings, whole.basis, arguments[-1])
    np.testing.assert_allclose(projected[0], whole.components.joined(), atol=1e-4)
    np.testing.assert_allclose(projected[1], whole.depths.joined())


def test_a_corrected_scaling_removes_what_it_is_told_to_and_keeps_the_rest(layered):
    values, baseline = transform(sparse.csr_array(layered.X), Features(transform="residuals"))
    scaling, half = fit_scaling(moments(values, baseline)), np.arange(500) < 250
    difference = standardise(values, baseline, scaling, None).mean(half)[0]
    removed = difference * np.random.default_rng(0).random(len(difference), np.float32)
    left = standardise(values, baseline, scaling.corrected(difference, removed), None).dense()[half]
    slopes = np.linalg.lstsq(baseline[half, None], left)[0][0]
    np.testing.assert_allclose(slopes, difference - removed, atol=1e-5)


@pytest.mark.parametrize("shift", [0, 1, 3])
def test_the_count_of_spatial_genes_is_scipys(shift):
    scores = np.random.default_rng(0).normal(size=500) + shift * (np.arange(500) < 150)
    expected = (stats.false_discovery_control(stats.norm.sf(scores)) < 0.15).sum()
    assert selection.discoveries(scores, 0.15) == expected
