"""Carry a reference's profiles over to the tissue's platform, which captures genes otherwise."""

import numpy as np

from parcella.biology.cell_types.mixing import unmix
from parcella.biology.cell_types.profiles import Profiles
from parcella.biology.groups import row_shares
from parcella.core.arrays import Floats

ROUNDS, STEPS = 16, 5
# The spread of log ratios that two samples show on one platform. That much is not capture.
BIOLOGICAL_SPREAD = 0.3
# In a type's profile the tissue weighs as much as this many of the reference's cells, at most.
TISSUE_CELLS = 10
STEADYING_COUNTS = 2.0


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
        factors = gene_factors(observed, cells.sum(axis=0) @ means)
    return means * factors / weights, factors, cells


def gene_factors(observed: Floats, expected: Floats) -> Floats:
    """Each gene's ratio, believed as far as the ratios differ by more than two samples' do."""
    expected = expected * (observed.sum() / expected.sum())
    ratios, weights = np.log((observed + 1) / (expected + 1)), np.sqrt(expected)
    variance = np.average((ratios - np.average(ratios, weights=weights)) ** 2, weights=weights)
    return np.exp(ratios * variance / (variance + BIOLOGICAL_SPREAD**2))


def _corrected(given: Floats, factors: Floats, assigned: Floats, profiles: Profiles) -> Floats:
    """Each type's profile from the reference's cells and the tissue's together."""
    sizes, rates = given.sum(axis=1, keepdims=True), row_shares(given * factors)
    seen = assigned.sum(axis=1, keepdims=True)
    worth = TISSUE_CELLS * sizes / np.maximum(seen, TISSUE_CELLS * sizes)
    known = profiles.n_cells[:, None] * sizes * rates + STEADYING_COUNTS
    return given * (worth * assigned + known) / (worth * seen * rates + known)
