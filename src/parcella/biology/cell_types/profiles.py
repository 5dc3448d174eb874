"""What each cell type of a reference expresses, and which genes tell the types apart."""

from dataclasses import dataclass, replace

import numpy as np

from parcella.biology.groups import group_sums, row_shares
from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals, scale_rows, with_values

MOST_GENES = 2000
# Each type is taken to have shown this many counts of each gene at the rate of the average type.
PRIOR_COUNTS = 2.0
# A table of means does not say how many cells it rests on, so it is taken as nearly exact.
TABLE_CELLS, TABLE_FLOOR = 1000, 1e-3


@dataclass(frozen=True)
class Profiles:
    means: Floats  # (types, genes): the counts of one cell
    n_cells: Ints
    #: Each gene's variance among the cells of a type, over what counting alone would give.
    dispersion: Floats

    @classmethod
    def of_cells(cls, cells: Matrix, types: Ints) -> Profiles:
        """A type of few cells is drawn towards the average type, lest chance mark it."""
        n_cells = np.bincount(types)
        k, depths = len(n_cells), cells.by_spot(row_totals)
        sums = group_sums(cells, types, k)
        totals = sums.sum(axis=1, keepdims=True)
        rates = row_shares(sums)
        # Σ (x − depth · rate)², term by term, so that the zeros are never visited.
        squares = group_sums(cells.then(_squared), types, k)
        crossed = group_sums(cells.then(_times_depth), types, k)
        spread = np.bincount(types, depths.astype(float) ** 2)[:, None] * rates**2
        residual = (squares - 2 * rates * crossed + spread) / n_cells[:, None]
        counting = (1 - 1 / n_cells) @ (sums / n_cells[:, None])
        dispersion = np.maximum((residual.sum(axis=0) + 0.05) / (counting + 0.05), 1)
        prior, usual = PRIOR_COUNTS * np.sqrt(dispersion), rates.mean(axis=0)
        rates = row_shares(usual * (sums + prior) / (totals * usual + prior))
        return cls(rates * totals / n_cells[:, None], n_cells, dispersion)

    @classmethod
    def of_means(cls, means: Floats) -> Profiles:
        floored = means + TABLE_FLOOR * means.mean(axis=0)
        return cls(floored, np.full(len(means), TABLE_CELLS), np.ones(means.shape[1]))

    def of_genes(self, columns: Ints) -> Profiles:
        return replace(self, means=self.means[:, columns], dispersion=self.dispersion[columns])

    @property
    def weights(self) -> Floats:
        """What a count of each gene is worth: less for a gene that comes in bursts."""
        return (self.dispersion**-0.25).astype(np.float32)

    def telling_genes(self, usable: Mask) -> Ints:
        """Those of the usable genes whose counts say most about the type."""
        columns = np.flatnonzero(usable)
        rates = row_shares(self.means)[:, columns]
        information = (rates * np.log(rates / rates.mean(axis=0))).mean(axis=0)
        order = np.argsort(-information * self.weights[columns], kind="stable")
        return np.sort(columns[order[:MOST_GENES]])


def _squared(block: Sparse) -> Sparse:
    return with_values(block, np.square(block.data, dtype=float))


def _times_depth(block: Sparse) -> Sparse:
    block = block.astype(float)
    return scale_rows(block, row_totals(block))
