"""What one count is worth in values that were multiplied by something. Nothing here depends on
their scale."""

import numpy as np

from parcella.core.arrays import Floats, Mask, Sparse
from parcella.core.sparse_rows import row_totals, scale_rows, with_values

TOLERANCE = 0.02
# Of a float32 that went through a logarithm and back.
PRECISION = 2e-6
LOWEST_LEVELS = 200
# Beyond this many steps float32 cannot tell a whole number from its neighbourhood.
MOST_STEPS = 1e5
# Counts with many zeros have ones too: 17 to 87 % of the other values, in public sections.
MANY_ZEROS, FEWEST_ONES = 0.1, 0.02


def is_whole(values: Floats, tolerance: float | Floats = TOLERANCE) -> Mask:
    return np.abs(values - np.rint(values)) <= tolerance


def common_step(values: Sparse) -> float | None:
    """The number of which all values are whole multiples, unless it is only their last decimal."""
    ordered = np.sort(values.data)  # several times faster than the hashing of np.unique
    levels = ordered[np.diff(ordered, prepend=-np.inf) > 0].astype(np.float64)
    step = np.diff(levels[:LOWEST_LEVELS], prepend=0).min()
    # A gap between two rounded numbers is inexact, so ever higher levels correct it.
    for steps in 1e1, 1e2, 1e3, 1e4, MOST_STEPS:
        level = levels[max(np.searchsorted(levels, steps * step) - 1, 0)]
        step = level / np.rint(level / step)
    multiples = levels[levels < MOST_STEPS * step] / step
    if (
        2 * len(multiples) < len(levels)
        or not is_whole(multiples, TOLERANCE + PRECISION * multiples).all()
    ):
        return None
    has_zeros = values.nnz < (1 - MANY_ZEROS) * values.shape[0] * np.count_nonzero(
        np.bincount(values.indices)
    )
    return None if has_zeros and (values.data < 1.5 * step).mean() < FEWEST_ONES else float(step)


def noise_unit(values: Sparse) -> float:
    """The unit in which the median gene is as noisy as counts are: its variance is its mean."""
    values = values.astype(np.float64)
    totals, sums = row_totals(values), values.sum(axis=0)
    squares = (1 / totals) @ with_values(values, np.square(values.data))
    seen = sums > 0
    dispersions = (squares[seen] * totals.sum() / sums[seen] - sums[seen]) / len(totals)
    return float(max(np.median(dispersions), values.data.mean() / MOST_STEPS))


def row_minima(values: Sparse) -> Floats:
    """Each row's smallest stored value, or 1 if it has none."""
    filled = np.diff(values.indptr) > 0
    smallest = np.ones(values.shape[0], dtype=values.dtype)
    smallest[filled] = np.minimum.reduceat(values.data, values.indptr[:-1][filled])
    return smallest


def in_own_units(values: Sparse) -> Sparse:
    """A normalised spot's smallest value is nearly always one count."""
    return scale_rows(values, 1 / row_minima(values))


def whole_share(values: Sparse) -> float:
    """How many of the values above each spot's smallest are whole multiples of it."""
    units = in_own_units(values).data
    above_one = units[(units > 1.001) & (units < MOST_STEPS)]
    return float((is_whole(above_one) & (above_one > 1.5)).mean()) if len(above_one) else 0.0


def spread_of_totals(values: Sparse) -> float:
    """The coefficient of variation of the spots' totals."""
    totals = row_totals(values).astype(np.float64)
    return float(totals.std() / totals.mean())


def rounded(values: Sparse) -> Sparse:
    """Values that are whole but for floating-point error, made so. They are changed in place."""
    whole = is_whole(values.data, TOLERANCE + PRECISION * values.data) & (values.data > 0.5)
    np.rint(values.data, out=values.data, where=whole)
    return values
