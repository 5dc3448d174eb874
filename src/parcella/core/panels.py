"""Which genes were measured at which spots, where the sections' panels differ."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from parcella.core.arrays import CODE, Floats, Ints, Mask
from parcella.core.matrix import Matrix


@dataclass(frozen=True)
class Panels:
    """A gene outside a spot's panel is stored as a zero, but its value is unknown."""

    of_spot: Ints
    genes: Mask  # (panels, genes)

    @classmethod
    def complete(cls, n_spots: int, n_genes: int) -> Panels:
        return cls(np.zeros(n_spots, CODE), np.ones((1, n_genes), bool))

    def __getitem__(self, rows: Ints | Mask) -> Panels:
        codes = self.of_spot[rows]
        used = np.bincount(codes, minlength=len(self.genes)) > 0
        return Panels(codes if used.all() else (used.cumsum() - 1)[codes], self.genes[used])

    def of_genes(self, columns: Ints | Mask) -> Panels:
        return replace(self, genes=self.genes[:, columns])

    @cached_property
    def common(self) -> Mask:
        """The genes that were measured at every spot."""
        return np.asarray(self.genes.all(axis=0))

    def sizes(self, groups: Ints, n_groups: int, weights: Floats | None = None) -> Floats:
        """At how many spots of each group each gene was measured: (groups, genes). Read only."""
        entries = np.ones(len(groups)) if weights is None else weights, (groups, self.of_spot)
        spots = sparse.csr_array(entries, shape=(n_groups, len(self.genes)), dtype=np.float64)
        if self.common.all():
            return np.broadcast_to(spots.sum(axis=1)[:, None], (n_groups, len(self.common)))
        return spots @ self.genes


def detections(values: Matrix) -> Ints:
    """In how many spots each gene has a value."""
    seen = values.map(lambda block: np.bincount(block.indices, minlength=values.n_genes))
    return sum(seen, np.zeros(values.n_genes, np.intp))


def distinct_rows(table: Mask) -> tuple[Ints, Mask]:
    """Each row's place among the distinct rows, and those. `np.unique` is slow on long rows."""
    places: dict[bytes, int] = {}
    codes = np.array([places.setdefault(np.packbits(row).tobytes(), len(places)) for row in table])
    return codes, table[np.unique(codes, return_index=True)[1]]
