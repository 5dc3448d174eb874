"""Standardised expression, kept sparse: a sparse matrix less an outer product."""

from dataclasses import dataclass

import numpy as np

from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.sparse_rows import row_totals, scale_rows, with_values
from parcella.features.normalisation import log_normalise, normalise
from parcella.features.settings import Features

# The spread of a count grows as this power of the depth: ½ under Poisson sampling alone, 1 under
# biological variation alone.
DEPTH_POWER = 0.75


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

    def genes(self, columns: Ints | slice) -> "Expression":
        return Expression(self.values[:, columns], self.baseline, self.centre[columns])


@dataclass(frozen=True)
class Scaling:
    """Each gene's centre, and the inverse of its spread (zero for a gene that does not vary)."""

    centre: Floats
    inverse_sd: Floats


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
    exact, weights = values.astype(np.float64), baseline.astype(np.float64)
    squares = np.ones(len(weights)) @ with_values(exact, np.square(exact.data))
    sums = weights @ exact, squares, weights @ weights, np.count_nonzero(weights)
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
