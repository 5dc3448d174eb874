"""The allowance for testing many things."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from parcella.core.arrays import Floats


def adjusted(pvalues: ArrayLike) -> Floats:
    """Benjamini–Hochberg over the tests that were made. NaN stands for one that was not."""
    result = np.array(pvalues, dtype=float)
    made = np.isfinite(result)
    result[made] = stats.false_discovery_control(result[made])
    return result
