"""The shift that lays each batch's tissue on the same tissue of the others.

Centring each batch is right only if all hold the same tissue in the same shares. Here broad
clusters first say which spots are alike, and batches are compared within those. A shift goes only
as far as the batch's prior allows, so tissue that a batch has to itself is not pulled onto other
tissue.
"""

from collections.abc import Sequence

import numpy as np

from parcella.core.arrays import Floats, sample_rows
from parcella.core.kmeans import closeness, kmeans
from parcella.core.mixture import posteriors

CLUSTERS = 8
SEEDED_SPOTS = 4000
# The clusters' variance in each round, as a share of the tissue's. Were they tight from the start,
# every batch would get clusters of its own, and there would be nothing to compare.
SOFTNESS = np.geomspace(0.6, 0.07, 16)
ROUNDS = 10
# Smoothed spots are far from independent: against its prior, a batch counts as this many.
INDEPENDENT_SPOTS = 16
USUAL_GAP = 1.5  # times the median


def match_batches(samples: Sequence[Floats], priors: Floats) -> tuple[Floats, Floats]:
    """Each batch's shift (batches, d), and its make-up: how it divides among the clusters.

    `samples` are smoothed spots, and `priors` (batches, d, d) the shifts' covariances.
    """
    rng, sizes = np.random.default_rng(0), np.array(list(map(len, samples)))
    weights = sizes / sizes.sum()
    means = np.array([sample.mean(axis=0) for sample in samples])
    pooled = np.vstack(samples)
    moment = pooled.T.astype(np.float64) @ pooled / len(pooled)
    spread = moment - (means.T * weights) @ means
    # From no shift: centring first would already lay different tissue on each other.
    shifts, seeds = np.zeros(means.shape), pooled[sample_rows(len(pooled), SEEDED_SPOTS, rng)]
    centres = kmeans(seeds, min(CLUSTERS, len(seeds)), rng, starts=2)
    for variance in SOFTNESS * spread.trace():
        tallies = (_tally(*own, centres, variance) for own in zip(samples, shifts, strict=True))
        shares, sums = map(np.array, zip(*tallies, strict=True))
        explained = np.tensordot(sums * (weights[:, None] / shares)[..., None], sums, ([0, 1],) * 2)
        gains = _gains(priors, (moment - explained) / INDEPENDENT_SPOTS)
        masses, totals = shares * weights[:, None], np.tensordot(weights, sums, 1)
        for _ in range(ROUNDS):
            centres = (totals - masses.T @ shifts) / masses.sum(axis=0)[:, None]
            shifts = np.einsum("bij,bj->bi", gains, means - shares @ centres)
    # Once shifted, even unrelated tissues meet at the centre. Only clusters away from it vouch.
    telling = shares * (np.square(centres - masses.sum(axis=0) @ centres).sum(axis=1) + 1e-12)
    return shifts, telling / telling.sum(axis=1, keepdims=True)


def match_centres(sample: Floats, prior: Floats, centres: Floats, spread: float) -> Floats:
    """The shift of one batch from clusters that stay as they are, in tissue of that variance."""
    shift = np.zeros(sample.shape[1])
    for variance in SOFTNESS * spread:
        # Tissue that the clusters do not know must not drag the rest along.
        gaps = np.square(sample - shift).sum(axis=1) - 2 * closeness(centres, sample - shift).max(0)
        near = sample[gaps <= USUAL_GAP * abs(np.median(gaps))]
        shares, sums = _tally(near, shift, centres, variance)
        residual, crossed = sums.sum(axis=0) - shares @ centres, sums.T @ centres
        scatter = near.T @ near / len(near) - crossed - crossed.T + (centres.T * shares) @ centres
        shift = (
            _gains(prior, (scatter - np.outer(residual, residual)) / INDEPENDENT_SPOTS) @ residual
        )
    return shift


def _tally(
    sample: Floats, shift: Floats, centres: Floats, variance: float
) -> tuple[Floats, Floats]:
    """Each cluster's share of the spots, and the sum of its spots over the number of all."""
    scores = closeness((centres + shift).astype(np.float32), sample) / np.float32(variance + 1e-12)
    memberships = posteriors(scores)[0].astype(np.float64) / len(sample)
    return memberships.sum(axis=1), memberships @ sample


def _gains(priors: Floats, uncertainty: Floats) -> Floats:
    """What turns an observed difference into the shift that is expected, given that difference."""
    both = priors + uncertainty + 1e-9 * np.eye(len(uncertainty))
    return np.linalg.solve(both, priors).mT
