"""Standardised expression, kept sparse: a sparse matrix less an outer product."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from parcella.core.arrays import Floats, Mask, Sparse
from parcella.core.sparse_rows import row_totals, scale_rows, with_values
from parcella.features.normalisation import log_normalise, normalise
from parcella.features.settings import Features

# The spread of a count grows as this power of the depth: ½ under Poisson sampling alone, 1 under
# biological variation alone.
DEPTH_POWER = 0.75
# No gene is rescaled for a larger batch effect than this fold.
LARGEST_FOLD = 10


@dataclass(frozen=True)
class Expression:
    """The (spots, genes) matrix `values − baseline ⊗ centre`."""

    values: Sparse
    baseline: Floats
    centre: Floats

    def dense(self) -> Floats:
        result = self.values.toarray("C")
        result -= self.baseline[:, None] * self.centre
        return result

    def project(self, loadings: Floats) -> Floats:
        return self.values @ loadings - np.outer(self.baseline, self.centre @ loadings)

    def mean(self, rows: Mask | bool = True) -> tuple[Floats, float]:
        """Each gene's mean over the rows per unit of baseline, and the weight of that mean."""
        weights = self.baseline * rows
        weight = max(float(weights @ weights), 1e-30)
        return weights @ self.values / np.float32(weight) - self.centre * weights.any(), weight


@dataclass(frozen=True)
class Scaling:
    """Each gene's centre, and the inverse of its spread (zero for a gene that does not vary)."""

    centre: Floats
    inverse_sd: Floats

    def __getitem__(self, index: Any) -> Scaling:
        return Scaling(self.centre[index], self.inverse_sd[index])

    @property
    def levels(self) -> Floats:
        """How far each standardised gene would move if its counts doubled."""
        return self.centre * self.inverse_sd

    def corrected(self, differences: Floats, removed: Floats) -> Scaling:
        """A scaling for each row of standardised `differences`, after which `removed` is gone.

        A batch that captures more of a gene also spreads it more, as a deeper spot does.
        """
        own = np.maximum(self.levels + differences, 0) + 1e-6
        folds = own / np.maximum(own - removed, 1e-6)
        spreads = np.clip(folds, 1 / LARGEST_FOLD, LARGEST_FOLD) ** DEPTH_POWER
        shifts = differences - (differences - removed) * spreads
        centres = self.centre + shifts / np.where(self.inverse_sd > 0, self.inverse_sd, np.inf)
        return Scaling(centres.astype(np.float32), (self.inverse_sd / spreads).astype(np.float32))


def transform(counts: Sparse, settings: Features) -> tuple[Sparse, Floats]:
    """Transformed counts, and how much of a gene's centre each spot is expected to show.

    A residual (x − t p) / t^¾ is x / t^¾ less t^¼ p, where t is the depth and p the gene's share.
    """
    if settings.transform == "residuals":
        depth = row_totals(counts)
        factors = np.where(depth > 0, depth, 1) ** -DEPTH_POWER
        return scale_rows(counts, factors), depth * factors
    scale = log_normalise if settings.transform == "log" else normalise
    return scale(counts, settings.total), np.ones(counts.shape[0], np.float32)


def moments(values: Sparse, baseline: Floats) -> Floats:
    """The sums over spots that a scaling is fitted to, so that those of sections add up."""
    exact, weights = (
        with_values(values, values.data.astype(np.float64)),
        baseline.astype(np.float64),
    )
    products = weights @ exact
    np.square(exact.data, out=exact.data)
    sums = products, np.ones(len(weights)) @ exact, weights @ weights, np.count_nonzero(weights)
    return np.stack(np.broadcast_arrays(*sums))


def fit_scaling(sums: Floats) -> Scaling:
    products, squares, weight, n_spots = sums
    centre = products / np.maximum(weight, np.finfo(float).tiny)
    spread = squares - centre**2 * weight
    inverse_sd = np.sqrt(n_spots / np.where(spread > 1e-6 * squares, spread, np.inf))
    return Scaling(centre.astype(np.float32), inverse_sd.astype(np.float32))


def standardise(
    values: Sparse, baseline: Floats, scaling: Scaling, clip: float | None
) -> Expression:
    centre = scaling.centre * scaling.inverse_sd
    scaled = values.data * scaling.inverse_sd.take(values.indices)
    if clip is not None:
        high = np.flatnonzero(scaled > clip)
        rows = np.searchsorted(values.indptr, high, side="right") - 1
        scaled[high] = np.minimum(
            scaled[high], clip + baseline[rows] * centre[values.indices[high]]
        )
    return Expression(with_values(values, scaled), baseline, centre)


def baseline_at(depths: Floats, settings: Features) -> Floats:
    """The baseline that `transform` gives spots of these depths."""
    return (
        depths ** (1 - DEPTH_POWER) if settings.transform == "residuals" else np.ones_like(depths)
    )
