"""Counts scaled to one total for every spot, and their logarithm."""

from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Mask, Sparse
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals, scale_rows


def usual_total(totals: Floats) -> float:
    """The median over the spots that have counts."""
    return float(np.median(totals[totals > 0])) if totals.any() else 1.0


def depths(counts: Sparse, genes: Mask | None = None) -> Floats:
    """Each spot's total over some genes, by default all."""
    return row_totals(counts) if genes is None else counts @ genes.astype(counts.dtype)


def normalise(counts: Sparse, total: float | None = None, genes: Mask | None = None) -> Sparse:
    """Scale every spot that has counts to one total of `genes`, by default the median total."""
    totals = depths(counts, genes)
    return scale_rows(counts, (total or usual_total(totals)) / np.where(totals > 0, totals, 1))


def log_normalise(counts: Sparse, total: float | None = None, genes: Mask | None = None) -> Sparse:
    """log(1 + x) of the normalised counts."""
    result = normalise(counts, total, genes)
    np.log1p(result.data, out=result.data)
    return result


def logged(counts: Matrix, genes: Mask | None = None) -> Matrix:
    """`log_normalise`, to the median total of all the spots.

    Where panels differ, `genes` are those that all have: by its own total, a spot with a small
    panel would seem to express more of every gene.
    """
    total = usual_total(counts.by_spot(partial(depths, genes=genes)))
    return counts.then(partial(log_normalise, total=total, genes=genes))
