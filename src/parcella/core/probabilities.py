"""Two things from scipy.stats, whose import takes longer than a section's markers do."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from parcella.core.arrays import Floats


def benjamini_hochberg(pvalues: ArrayLike) -> Floats:
    """A list of p-values, adjusted for the false discovery rate."""
    pvalues = np.asarray(pvalues, dtype=float)
    falling = np.argsort(-pvalues)
    adjusted = np.empty(len(pvalues))
    ranks = np.arange(len(pvalues), 0, -1)
    adjusted[falling] = np.minimum.accumulate(pvalues[falling] * (len(pvalues) / ranks))
    return adjusted.clip(max=1)


def overlap_chance(overlap: ArrayLike, one: ArrayLike, other: ArrayLike, n: float) -> Floats:
    """The hypergeometric chance that random sets of these sizes, out of n, share `overlap`."""
    ways = _log_choose(one, overlap) + _log_choose(np.subtract(n, one), np.subtract(other, overlap))
    return np.exp(ways - _log_choose(n, other))


def _log_choose(n: ArrayLike, k: ArrayLike) -> Floats:
    """−∞ where k is not in 0 … n, as the gamma function has its poles there."""
    n, k = np.asarray(n), np.asarray(k)
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
