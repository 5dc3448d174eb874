"""Recognise what was done to expression values, and undo it, so that nothing is logged twice."""

from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals, scale_rows, with_values

PROBED_SPOTS = 500
# log2(1 + 10⁶) is just under 20, so no usual logarithm of a normalised value passes this.
LARGEST_LOG = 20.0
LOG_BASES = (np.e, 2.0, 10.0)


def as_counts(values: Matrix, seen: Sparse) -> Matrix:
    """Bring non-negative values back to a linear scale, and to whole counts where they were.

    Logged values are exponentiated. A normalised spot's smallest value is nearly always one
    count, so dividing by it restores the counts; the division is kept only if it gives whole
    numbers. Values that never were counts, such as intensities, stay as they are. `seen` is
    the probe that this is judged by.
    """
    filled = np.flatnonzero(np.diff(seen.indptr))
    probe = seen[filled[:: max(1, len(filled) // PROBED_SPOTS)]]
    if _whole(probe.data).all():
        return values
    if seen.data.max() < LARGEST_LOG and (base := _log_base(probe)):
        values, probe = values.then(partial(_exponentiate, base=base)), _exponentiate(probe, base)
    return values.then(partial(_in_smallest_units, rounded=True)) if _were_counts(probe) else values


def _log_base(probe: Sparse) -> float | None:
    """The base of the logarithm that small fractional values went through, if any."""
    for base in LOG_BASES:
        linear = _exponentiate(probe, base)
        if _equal_totals(linear) or (_were_counts(linear) and not _were_counts(probe)):
            return base
    return None if _equal_totals(probe) or _were_counts(probe) else np.e


def _exponentiate(values: Sparse, base: float) -> Sparse:
    if values.data.max(initial=0) >= LARGEST_LOG:
        raise InputError("Some spots' values look logged, and others are too large for that.")
    return with_values(values, np.expm1(values.data * np.float32(np.log(base))))


def _equal_totals(probe: Sparse) -> bool:
    totals = row_totals(probe).astype(np.float64)
    return bool(totals.std() < 1e-3 * totals.mean())


def _were_counts(probe: Sparse) -> bool:
    units = _in_smallest_units(probe).data
    above_one = units[units > 1.001]
    return bool(len(above_one) and _whole(above_one, tolerance=0.02).mean() > 0.8)


def _in_smallest_units(values: Sparse, *, rounded: bool = False) -> Sparse:
    filled = np.diff(values.indptr) > 0
    smallest = np.ones(values.shape[0], dtype=values.dtype)
    smallest[filled] = np.minimum.reduceat(values.data, values.indptr[:-1][filled])
    units = scale_rows(values, 1 / smallest)
    if rounded:
        np.rint(units.data, out=units.data, where=_whole(units.data, tolerance=0.02))
    return units


def _whole(values: Floats, tolerance: float = 1e-4) -> np.ndarray:
    return np.abs(values - np.rint(values)) <= tolerance
