"""Which genes were measured at which spots, where the sections' panels differ."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Panels:
    """A gene outside a spot's panel is stored as a zero, but its value is unknown."""

    of_spot: Ints
    genes: Mask  # (panels, genes)

    @classmethod
    def complete(cls, n_spots: int, n_genes: int) -> "Panels":
        return cls(np.zeros(n_spots, np.intp), np.ones((1, n_genes), bool))

    def __getitem__(self, rows: Ints | Mask) -> "Panels":
        used, codes = np.unique(self.of_spot[rows], return_inverse=True)
        return Panels(codes, self.genes[used])

    def of_genes(self, columns: Ints | Mask) -> "Panels":
        return replace(self, genes=self.genes[:, columns])

    @cached_property
    def common(self) -> Mask:
        """The genes that were measured at every spot."""
        return self.genes.all(axis=0)

    def sizes(self, groups: Ints, n_groups: int) -> Floats:
        """At how many spots of each group each gene was measured: (groups, genes). Read only."""
        entries = np.ones(len(groups)), (groups, self.of_spot)
        spots = sparse.csr_array(entries, shape=(n_groups, len(self.genes)))
        if self.common.all():
            return np.broadcast_to(spots.sum(axis=1)[:, None], (n_groups, len(self.common)))
        return spots @ self.genes
