import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella.datasets import Section, simulate_cohort


def cohort(*sections, **design):
    design = {"n_genes": 200, "n_domains": 4, "effect": 1.5, "batch_effect": 0.6} | design
    return simulate_cohort(sections, **design)


@pytest.mark.parametrize("method", ["adaptive", "hast", "gcast"])
def test_overlapping_sections_of_two_platforms_share_their_domains(ari, method):
    adata = cohort(Section(700), Section(1200, "cells"))
    parcella.find_domains(adata, 4, method=method)
    assert ari(adata) > 0.85
    spots, cells = adata.obs.groupby("section", observed=True)["domain_scale"].mean()
    assert cells > spots


def test_strong_batch_effects_are_removed_in_most_cohorts_unless_that_is_switched_off(ari):
    scores = {True: [], False: []}
    for seed in range(5):
        adata = cohort(Section(500), Section(500), batch_effect=1, random_state=seed)
        for integrate, found in scores.items():
            parcella.find_domains(adata, 4, integrate=integrate)
            found.append(ari(adata))
    assert np.median(scores[True]) > 0.95
    assert np.median(scores[False]) < 0.6


def test_a_domain_that_one_section_lacks_is_not_found_in_it(ari):
    adata = cohort(Section(800), Section(800, missing=["Layer 1"]))
    parcella.find_domains(adata, 4)
    obs = adata.obs
    domain = obs.loc[obs["annotation"] == "Layer 1", "domain"].mode()[0]
    assert (obs["domain"].iloc[800:] == domain).mean() < 0.02
    assert ari(adata) > 0.9


@pytest.mark.parametrize("batch_effect", [0, 0.8])
def test_a_cut_section_is_stitched_back_together(layered, batch_effect):
    uncut = parcella.find_domains(layered, 4, copy=True).obs["domain"]
    right = layered.obsm["spatial"][:, 0] > np.median(layered.obsm["spatial"][:, 0])
    counts = layered.X.toarray()
    factors = np.random.default_rng(0).lognormal(0, batch_effect, layered.n_vars)
    counts[right] = np.rint(counts[right] * factors)
    layered.X, layered.obs["half"] = counts, np.where(right, "right", "left")
    parcella.find_domains(layered, 4, library_key="half", stitch=True)
    assert adjusted_rand_score(uncut, layered.obs["domain"]) >= (0.9 if batch_effect else 0.99)


def test_sections_stacked_in_z_lend_each_other_their_neighbours(ari):
    adata = parcella.datasets.simulate(n_spots=3000, n_genes=150, n_domains=4, effect=0.5)
    level = np.random.default_rng(0).integers(6, size=adata.n_obs)
    adata.obs["section"] = level.astype(str)
    adata.obsm["spatial"] = np.column_stack([adata.obsm["spatial"], level * 10.0])
    apart = parcella.find_domains(adata, 4, copy=True)
    parcella.find_domains(adata, 4, stitch=True)
    assert ari(adata) > ari(apart) + 0.1


@pytest.mark.parametrize("method", ["hast", "gcast"])
def test_some_sections_may_lack_a_view(ari, method):
    adata = cohort(Section(500), Section(500))
    adata.obsm["X_image"] = adata.obsm["proportions"].to_numpy() * (np.arange(1000) < 500)[:, None]
    parcella.find_domains(adata, 4, method=method)
    assert adata.uns["domain"]["views"]["image"].startswith("Used")
    assert ari(adata) > 0.9
