"""How much a set of spots' mean expression would vary, were each gene's pattern placed anew.

A section is halved again and again, and every two halvings make a scale. Turning a gene's
pattern at random within each scale keeps how smooth it is. The variance of its sum over a set of
spots is then Σ over the scales of (the gene's power) × (the set's power) ÷ (the scale's dimension).
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Sparse

BRANCHES = 4


@dataclass(frozen=True)
class PatternScales:
    """Nested patches of one section, from single spots to all of it."""

    merges: list[Sparse]  # (patches, the patches of the scale below)
    sizes: list[Ints]

    @classmethod
    def of(cls, points: Floats) -> PatternScales:
        # The jitter breaks a grid's ties, so that each split is into equal halves.
        jitter = 1e-7 * np.ptp(points) * np.random.default_rng(0).random(points.shape)
        members, n = KDTree(points + jitter, leafsize=2).indices, len(points)
        merges, sizes, below = [], [np.ones(n, int)], np.arange(n + 1)
        for level in reversed(range(int(np.log(max(n / 2, 1)) / np.log(BRANCHES)) + 1)):
            bounds = np.arange(BRANCHES**level + 1) * n // BRANCHES**level
            entries = np.ones(len(members)), members, np.searchsorted(below, bounds)
            merges.append(sparse.csr_array(entries, dtype=np.float32))
            sizes.append(np.diff(bounds))
            members, below = np.arange(len(bounds) - 1), bounds
        return cls(merges, sizes)

    @property
    def dimensions(self) -> Ints:
        return -np.diff([len(each) for each in self.sizes])

    def powers(self, values: Sparse) -> Floats:
        """(scales, columns): each column's sum of squares within the patches of each scale."""
        between = [_squares(values, self.sizes[0])]
        for merge, sizes in zip(self.merges, self.sizes[1:], strict=True):
            values = merge @ values
            between.append(_squares(values, sizes))
        return (-np.diff(between, axis=0)).clip(0)

    def variances(self, sets: Sparse, values: Sparse) -> Floats:
        """(sets, genes), for the columns of ones in `sets` and the genes in `values`."""
        return (self.powers(sets).T / self.dimensions.clip(1)) @ self.powers(values)


def _squares(sums: Sparse, sizes: Ints) -> Floats:
    weighed = np.square(sums.data, dtype=float) / np.repeat(sizes, np.diff(sums.indptr))
    return np.bincount(sums.indices, weighed, sums.shape[1]).astype(float)
