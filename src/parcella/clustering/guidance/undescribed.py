"""Find the tissue that no guide describes, and give it guides of its own."""

import numpy as np

from parcella.clustering.guidance.profiles import squared_distances
from parcella.core.arrays import Floats, Ints, sample_rows
from parcella.core.kmeans import closeness, kmeans, label_sums

CLUSTERED_SPOTS = 3000
#: Candidates are this many clusters more than there are domains.
SPARE_CLUSTERS = 12
#: Unless a number is asked for, a new domain lies this far from all others, in radii of the study.
NOVEL = 1.0
SMALLEST_SHARE = 0.01
SEEDS = 50


def with_new_domains(
    profiles: Floats, guide: Ints, n_domains: int | None, rng: np.random.Generator
) -> Ints:
    """The guide, with further codes on the most typical spots of clusters unlike any domain.

    Of the clusters that hold no guided spot, the one that the domains so far describe worst becomes
    the next domain, until there are `n_domains` or, without that number, until none stands out.
    """
    guide, k = guide.copy(), guide.max() + 1
    if n_domains == k or (guide >= 0).all():
        return guide
    sample = profiles[sample_rows(len(profiles), CLUSTERED_SPOTS, rng)]
    centres = kmeans(sample, min((n_domains or k) + SPARE_CLUSTERS, len(sample)), rng, starts=2)
    clusters = closeness(centres, profiles).argmax(axis=0)
    sizes = np.bincount(clusters, minlength=len(centres))
    guided = guide >= 0
    known = label_sums(profiles[guided], guide[guided], k) / np.bincount(guide[guided])[:, None]
    between, gaps = squared_distances(centres, centres), squared_distances(centres, known).min(1)
    taken = np.bincount(clusters[guided], minlength=len(centres)) / max(guided.mean(), 1e-9)
    # A stray guided spot does not describe a cluster that would hold many if it were drawn on.
    free = taken <= 0.1 * sizes
    while k < (n_domains or np.inf) and (guide < 0).any():
        gains = np.maximum(gaps * free - between, 0) @ (sizes * free)
        eligible = np.ones(len(centres), bool)
        if n_domains is None:
            eligible = free & (gaps > NOVEL**2) & (sizes >= SMALLEST_SHARE * len(guide))
            if not eligible.any():
                break
        # When every cluster holds a guide, one of them has to be shared.
        gains = gains if gains.any() else gaps * sizes
        best = np.where(eligible, gains, -1).argmax()
        unguided = np.flatnonzero(guide < 0)
        distances = squared_distances(profiles[unguided], centres[[best]])[:, 0]
        room = len(unguided) // ((n_domains or k + 1) - k)
        guide[unguided[distances.argsort()[: np.clip(min(sizes[best] // 2, room), 1, SEEDS)]]] = k
        gaps, k = np.minimum(gaps, between[best]), k + 1
    return guide
