"""Split each spot's counts among profiles, under a Poisson model."""

import numpy as np

from parcella.core.arrays import Floats, blocks

STEPS = 30
# Blocks of this many values stay in the cache through all the steps.
BLOCK_VALUES = 1 << 16
# A type with no counts at all could never regain any.
LEAST_COUNTS = np.float32(1e-3)
LONGEST_LEAP = 5


def unmix(
    counts: Floats,
    profiles: Floats,
    start: Floats | None = None,
    prior: Floats | None = None,
    steps: int = STEPS,
) -> Floats:
    """(spots, types): the counts that come from each type, with those of `prior` added.

    The rows of `profiles` sum to one. This is expectation–maximisation with Nesterov's momentum
    on the logarithms, which needs a fifth of the steps.
    """
    profiles = profiles.astype(np.float32)
    turned = np.ascontiguousarray(profiles.T)
    shape = len(counts), len(profiles)
    result = np.ones(shape, np.float32) if start is None else start.astype(np.float32)
    for rows in blocks(len(counts), max(BLOCK_VALUES // counts.shape[1], 128)):
        own = counts[rows].astype(np.float32, copy=False)
        added = LEAST_COUNTS if prior is None else prior[rows].astype(np.float32) + LEAST_COUNTS
        last = ahead = result[rows] + LEAST_COUNTS
        ratios = np.empty_like(own)
        for step in range(steps):
            np.divide(own, np.matmul(ahead, profiles, out=ratios), out=ratios)
            new = ratios @ turned
            new *= ahead
            new += added
            ahead = (new / last).clip(1 / LONGEST_LEAP, LONGEST_LEAP)
            np.log(ahead, out=ahead)
            ahead *= np.float32(step / (step + 3))
            np.exp(ahead, out=ahead)
            ahead *= new
            last = new
        result[rows] = last
    return result
