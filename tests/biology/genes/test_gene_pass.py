import numpy as np
import pandas as pd
import pytest
from scipy import stats

import parcella
from parcella import biology
from parcella.adapters.stored import Stored
from parcella.adapters.stored_levels import all_levels
from parcella.biology.genes import gene_pass, tally
from parcella.biology.genes.level_markers import markers_by_level
from parcella.biology.labelled import Labelled
from parcella.biology.remembered import remembering
from parcella.core.matrix import Part
from parcella.datasets import Section, simulate_cohort


@pytest.fixture
def cohort():
    sections = [Section(500), Section(400, "cells"), Section(300)]
    return simulate_cohort(sections, n_genes=40, n_domains=4, effect=1.5)


def gene_tables(adata):
    levels = list(all_levels(Stored(adata)).values())
    return [
        markers := parcella.markers(adata),
        parcella.markers(adata, "2"),
        *markers_by_level(Labelled(adata), levels),
        *biology.spatial_gene_tables(adata),
        biology.summary(adata, markers=markers),
        biology.quality(adata),
    ]


def test_a_remembered_result_is_read_twice_for_all_its_tables(cohort, monkeypatch):
    cohort.obs["keep"] = np.arange(cohort.n_obs) % 7 > 0
    parcella.find_domains(cohort, [4, 2, 6], mask="keep")
    expected, read, rows = gene_tables(cohort), Part.read, []

    def counted(part):
        rows.append(len(part.rows) * np.shares_memory(part.source.indices, cohort.X.indices))
        return read(part)

    with remembering(cohort):
        Labelled(cohort).counts()  # judges what the values are
        monkeypatch.setattr(Part, "read", counted)
        found = gene_tables(cohort)
    for one, other in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(one, other)
    assert sum(rows) == cohort.n_obs + cohort.obs["keep"].sum()


@pytest.mark.parametrize("shuffled", [False, True])
def test_regions_change_nothing(shuffled, monkeypatch):
    adata = parcella.datasets.simulate(n_spots=3000, n_genes=30, n_domains=3)
    adata.obs["domain"] = adata.obs["annotation"]
    order = np.lexsort(adata.obsm["spatial"].T)
    adata = adata[np.random.default_rng(0).permutation(order) if shuffled else order].copy()
    expected = biology.spatial_gene_tables(adata)
    monkeypatch.setattr(gene_pass, "VALUES_PER_REGION", (adata.X.nnz // 3 + 9,) * 2)
    for one, other in zip(biology.spatial_gene_tables(adata), expected, strict=True):
        pd.testing.assert_frame_equal(one, other, rtol=1e-3, atol=1e-5)


def test_values_are_exact_up_to_the_limit_and_then_ranked_in_steps(cohort, monkeypatch):
    cohort.obs["domain"] = cohort.obs["annotation"]
    spots = Labelled(cohort)
    exact, top = spots.values.read().toarray(), np.log1p(spots.usual_depth)
    stepped = np.floor(exact * np.float32(2047 / top)) + (exact > 0)
    for limit, values in (cohort.X.nnz, exact), (cohort.X.nnz - 1, stepped):
        monkeypatch.setattr(tally, "EXACT_VALUES", limit)
        found = parcella.markers(cohort, spots.names[0]).set_index("gene").loc[cohort.var_names]
        sides = np.float64(values[spots.labels == 0]), np.float64(values[spots.labels > 0])
        u = stats.mannwhitneyu(*sides).statistic
        np.testing.assert_allclose(found["auc"], u / len(sides[0]) / len(sides[1]), rtol=1e-9)


def test_the_coarsest_steps_keep_a_real_sections_markers(cortex, monkeypatch):
    exact = parcella.markers(cortex).set_index(["domain", "gene"])
    monkeypatch.setattr(tally, "EXACT_VALUES", 0)
    rounded = parcella.markers(cortex).set_index(["domain", "gene"]).loc[exact.index]
    np.testing.assert_allclose(rounded["auc"], exact["auc"], atol=0.002)
