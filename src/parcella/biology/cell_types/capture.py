"""Carry a reference's profiles over to the tissue's platform, which captures genes otherwise."""

import numpy as np

from parcella.biology.cell_types.mixing import unmix
from parcella.biology.cell_types.profiles import Profiles
from parcella.biology.groups import row_shares
from parcella.core.arrays import Floats

ROUNDS, STEPS = 16, 5
# The spread of log ratios that two samples show on one platform. That much is not capture.
BIOLOGICAL_SPREAD = 0.2
# In a type's profile the tissue weighs as much as this many of the reference's cells, at most.
TISSUE_CELLS = 10
STEADYING_COUNTS = 2.0
# How far, in logs, the spots' mixtures may be expected to misjudge the total of a type.
TOTAL_SPREAD = 0.6


def captured(counts: Floats, profiles: Profiles) -> tuple[Floats, Floats, Floats]:
    """The types' means on the tissue's platform, each gene's factor, and each spot's cells.

    The spots' mixtures and the factors are fitted in turn. In the later rounds the tissue also
    corrects the profiles themselves, which matters for types of which the reference has few cells.
    """
    weights = profiles.weights
    counts, given = counts * weights, profiles.means * weights
    observed = counts.sum(axis=0, dtype=float)
    means: Floats = given
    factors: Floats = np.ones(len(weights))
    parts = np.ones((len(counts), len(given)), np.float32)
    for turn in range(ROUNDS):
        rates = row_shares(means * factors).astype(np.float32)
        parts = unmix(counts, rates, parts + 0.01 * parts.mean(axis=1, keepdims=True), steps=STEPS)
        cells = parts / (means @ factors)
        if turn >= ROUNDS // 2:
            assigned = rates * (parts.T @ (counts / (parts @ rates)))
            means = _corrected(given, factors, assigned, profiles)
        factors = gene_factors(observed, cells.sum(axis=0)[:, None] * means)
    return means * factors / weights, factors, cells


def gene_factors(observed: Floats, by_type: Floats) -> Floats:
    """From the counts of each gene, and those that each type should give of it.

    The ratios are believed as far as they differ by more than two samples' do.
    """
    by_type = by_type * (observed.sum() / by_type.sum())
    expected = by_type.sum(axis=0) + 1
    ratios, weights = np.log((observed + 1) / expected), np.sqrt(expected)
    centred = ratios - np.average(ratios, weights=weights)
    variance = np.average(centred**2, weights=weights)
    ratios -= _of_whole_types(centred, (by_type / expected).T, variance + 1 / expected)
    return np.exp(ratios * variance / (variance + BIOLOGICAL_SPREAD**2))


def _of_whole_types(ratios: Floats, sources: Floats, noise: Floats) -> Floats:
    """The part of the log ratios that the markers of a type have in common.

    A platform does not miss all the markers of one type: there is less of that type. Left in the
    factors, this would make a type that is absent look like any other cell.
    """
    weighed = sources / noise[:, None]
    information = sources.T @ weighed + np.eye(sources.shape[1]) / TOTAL_SPREAD**2
    return sources @ np.linalg.solve(information, ratios @ weighed)


def _corrected(given: Floats, factors: Floats, assigned: Floats, profiles: Profiles) -> Floats:
    """Each type's profile from the reference's cells and the tissue's together."""
    sizes, rates = given.sum(axis=1, keepdims=True), row_shares(given * factors)
    seen = assigned.sum(axis=1, keepdims=True)
    worth = TISSUE_CELLS * sizes / np.maximum(seen, TISSUE_CELLS * sizes)
    known = profiles.n_cells[:, None] * sizes * rates + STEADYING_COUNTS
    return given * (worth * assigned + known) / (worth * seen * rates + known)
