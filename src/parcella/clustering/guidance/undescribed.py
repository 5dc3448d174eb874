"""Find the tissue that no guide describes, and give it guides of its own."""

import numpy as np

from parcella.clustering.guidance.landmarks import evenly
from parcella.clustering.guidance.spot_profiles import squared_distances
from parcella.core.arrays import Floats, Ints, Mask, sample_rows
from parcella.core.kmeans import kmeans, label_sums

CLUSTERED_SPOTS, COMPARED_GUIDES = 3000, 2000
#: Candidates are this many clusters more than there are domains.
SPARE_CLUSTERS = 12
#: A cluster is described if it has this share of its due of the guided spots; fewer are strays.
DESCRIBED = 0.1
#: Unless a number is asked for, a new domain's squared distance from all others exceeds the first
#: times the study's variance plus the second times that within clusters.
NOVEL = 0.5, 2
SMALLEST_SHARE = 0.01
SEEDS = 50


def with_new_domains(
    profiles: Floats, guide: Ints, n_domains: int | None, rng: np.random.Generator
) -> Ints:
    """The guide, with further codes on the most typical spots of clusters unlike any domain.

    Of the clusters without a guide, the one that the domains so far describe worst becomes the next
    domain, until there are `n_domains` or, without that number, until none stands out.
    """
    guide, guided, k = guide.copy(), guide >= 0, guide.max() + 1
    if n_domains == k or guided.all():
        return guide
    sample = profiles[sample_rows(len(profiles), CLUSTERED_SPOTS, rng)]
    centres = kmeans(sample, min((n_domains or k) + SPARE_CLUSTERS, len(sample)), rng, starts=2)
    distances = squared_distances(centres, profiles)
    clusters, between = distances.argmin(axis=0), squared_distances(centres, centres)
    sizes = np.bincount(clusters, minlength=len(centres))
    free = np.bincount(clusters[guided], minlength=len(sizes)) <= DESCRIBED * guided.mean() * sizes
    gaps = squared_distances(centres, _means(profiles, guide)).min(axis=1)

    eligible, least = np.ones(len(centres), bool), -1.0
    if n_domains is None:
        least = float(NOVEL[0] * sample.var(axis=0).sum() + NOVEL[1] * distances.min(axis=0).mean())
        # A domain that is guided all over may be wide. One spot on its border does not show that.
        nearest = np.sort(distances[:, evenly(guide, COMPARED_GUIDES, rng)])[:, :3].max(axis=1)
        eligible = free & (nearest > least) & (sizes >= SMALLEST_SHARE * len(guide))
    while k < (n_domains or np.inf) and (eligible := eligible & (gaps > least)).any():
        gains = np.maximum(gaps * free - between, 0) @ (sizes * free)
        # When every cluster holds a guide, one of them has to be shared.
        best = np.where(eligible, gains if gains.any() else gaps * sizes, -1).argmax()
        unguided = np.flatnonzero(guide < 0)
        room = len(unguided) // ((n_domains or k + 1) - k)
        # Seeds from one cluster alone would be typical of only a part of the new domain.
        taken = np.union1d(np.flatnonzero(free & (between[best] < gaps)), best)
        core = (
            distances[taken][:, unguided].min(axis=0).argsort()[: max(sizes[taken].sum() // 2, 1)]
        )
        guide[unguided[core[sample_rows(len(core), int(np.clip(room, 1, SEEDS)), rng)]]] = k
        gaps, k = np.minimum(gaps, between[best]), k + 1
    return guide


def with_named_rivals(
    profiles: Floats, seeds: Ints, named: Ints, unguided: Mask, rng: np.random.Generator
) -> Ints:
    """The seeds, with examples of the named domains in the sections that are `unguided`.

    Without them, a new domain there would take all its section's spots for sharing its donor.
    `named` holds the labels that the spots would have if there were no new domains.
    """
    n_named = int(named.max()) + 1
    nearest = squared_distances(_means(profiles, seeds), profiles).argmin(axis=0)
    candidates = np.where(unguided & (seeds < 0) & (nearest < n_named), named, -1)
    seeds, chosen = seeds.copy(), evenly(candidates, SEEDS * n_named, rng)
    seeds[chosen] = named[chosen]
    return seeds


def _means(profiles: Floats, labels: Ints) -> Floats:
    own, known = labels[labels >= 0], profiles[labels >= 0]
    return label_sums(known, own, own.max() + 1) / np.bincount(own)[:, None]
