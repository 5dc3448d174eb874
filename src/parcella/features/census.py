"""A first look at the counts: which transform suits them, and which genes dominate them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Sparse
from parcella.core.matrix import Matrix
from parcella.core.shards import Shards
from parcella.core.sparse_rows import with_values
from parcella.features.settings import Features

# The share of values above zero is 0.98 in a protein panel, and 0.05 to 0.69 in public RNA data.
DENSE = 0.9


@dataclass(frozen=True)
class Census:
    #: Each gene's share of all counts.
    shares: Floats
    #: The share of the values that are above zero, without empty spots and genes.
    density: float
    #: Whether each spot has one value only, as when the columns are cell types.
    labels: bool

    @classmethod
    def of(cls, sampled: Shards[Matrix]) -> Census:
        totals, values, spots = np.split(sampled.map(_tally).total(), [-2, -1])
        density = values[0] / max(spots[0] * np.count_nonzero(totals), 1)
        return cls(
            (totals / max(totals.sum(), 1e-30)).astype(np.float32),
            float(density),
            bool(values[0] == spots[0]),
        )

    def suited(self, settings: Features) -> Features:
        """Values that are rarely zero vary by folds, and not as a few counted molecules do."""
        settings = _balanced_unless(self.labels, settings)
        if settings.transform != "auto":
            return settings
        return replace(settings, transform="log" if self.density >= DENSE else "residuals")


def suited_to_ready(values: Floats, settings: Features) -> tuple[Floats, Features]:
    """Labels are scaled as their counts would be, and other features stay as they are."""
    if labels := bool(np.median(np.count_nonzero(values, axis=1)) == 1 < values.shape[1]):
        spreads = np.sqrt(np.square(values).mean(axis=0))
        values = values / np.maximum(spreads, values.max() / (settings.clip or 1e6))
    return values, _balanced_unless(labels, settings)


def _balanced_unless(labels: bool, settings: Features) -> Features:
    return replace(settings, balanced=not labels) if settings.balanced is None else settings


def gene_weights(shares: Floats, settings: Features) -> Floats:
    """How much a gene's counts add to a spot's depth. Standardising takes the weight out again.

    The ups and downs of one dominant gene would otherwise show, mirrored, in all the others.
    """
    if settings.transform != "residuals" or settings.largest_share is None:
        return np.ones_like(shares)
    return settings.largest_share / np.maximum(shares, settings.largest_share)


def weighted(counts: Matrix, weights: Floats) -> Matrix:
    return counts if weights.min() == 1 else counts.then(partial(_weighted, weights))


def _weighted(weights: Floats, block: Sparse) -> Sparse:
    return with_values(block, block.data * weights.take(block.indices))


def _tally(counts: Matrix) -> Floats:
    """Each gene's total, then the number of values, and of spots that have any."""
    seen = counts.read()
    totals = np.ones(len(counts), np.float32) @ seen
    filled = np.count_nonzero(seen.data), np.count_nonzero(np.diff(seen.indptr))
    return np.concatenate([totals, filled], dtype=np.float64)
