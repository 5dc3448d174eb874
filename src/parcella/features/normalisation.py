"""Counts scaled to one total for every spot, and their logarithm."""

from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Sparse
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals, scale_rows


def usual_total(totals: Floats) -> float:
    """The median over the spots that have counts."""
    return float(np.median(totals[totals > 0])) if totals.any() else 1.0


def normalise(counts: Sparse, total: float | None = None) -> Sparse:
    """Scale every spot that has counts to one total, by default the median total."""
    totals = row_totals(counts)
    return scale_rows(counts, (total or usual_total(totals)) / np.where(totals > 0, totals, 1))


def log_normalise(counts: Sparse, total: float | None = None) -> Sparse:
    """log(1 + x) of the normalised counts."""
    result = normalise(counts, total)
    np.log1p(result.data, out=result.data)
    return result


def logged(counts: Matrix) -> Matrix:
    """`log_normalise`, to the median total of all the spots."""
    return counts.then(partial(log_normalise, total=usual_total(counts.by_spot(row_totals))))
