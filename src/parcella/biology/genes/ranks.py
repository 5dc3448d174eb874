"""Rank sums of every gene in groups of spots, from a tally of the non-zero values.

A gene's zeros are one tie whose rank is known.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from parcella.biology.genes.tally import Coding, run_bounds
from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.threads import threaded

VALUES_PER_BLOCK = 2**16


@dataclass(frozen=True)
class RankSums:
    sizes: Floats  # (groups, genes) spots that measured the gene
    excess: Floats  # (groups, genes) the rank sum, less its mean under shuffling
    sums: Floats  # (groups, genes) of the values
    detected: Floats  # (groups, genes) spots with a value
    variance: Floats  # (genes,) of the ranks, which ties lower

    @cached_property
    def z(self) -> Floats:
        """Wilcoxon's statistic for each group against the others; 0 for a constant gene."""
        n = self.sizes.sum(axis=0).clip(1)
        spread = np.sqrt(self.sizes * (n - self.sizes) / n * self.variance)
        return np.divide(self.excess, spread, out=np.zeros_like(spread), where=spread > 0)


@dataclass(frozen=True)
class Distributions:
    """Each gene's values among the spots of each label. Those of different spots add up."""

    coding: Coding
    tally: Sparse
    sums: Floats  # (labels, genes)
    sizes: Floats  # (labels, genes) spots that measured the gene

    def __add__(self, other: Distributions) -> Distributions:
        return Distributions(
            self.coding, self.tally + other.tally, self.sums + other.sums, self.sizes + other.sizes
        )

    def rank_sums(self, groupings: Sequence[Ints]) -> list[RankSums]:
        """A grouping gives each label its group, or -1 to leave those spots out."""
        coding, keys = self.coding, self.tally.indices
        members = [np.float64(own == np.arange(own.max() + 1)[:, None]) for own in groupings]
        cuts = keys[::VALUES_PER_BLOCK] >> (coding.value_bits + coding.label_bits)
        every = range(0, coding.n_genes, max(1, VALUES_PER_BLOCK // coding.n_labels))
        cuts = np.unique([*cuts, *every, coding.n_genes]).tolist()
        blocks = threaded(lambda ends: self._ranked(slice(*ends), members), list(pairwise(cuts)))
        results = []
        for groups, *parts in zip(members, *blocks, strict=True):
            above, detected, cubes = map(np.hstack, zip(*parts, strict=True))
            sizes = groups @ self.sizes
            n = sizes.sum(axis=0)
            zeros = n - detected.sum(axis=0)
            summed = above + detected * zeros + (sizes - detected) * (zeros + 1) / 2
            variance = np.maximum(n**3 - cubes - zeros**3, 0) / (12 * np.maximum(n - 1, 1))
            excess = summed - sizes * (n + 1) / 2
            results.append(RankSums(sizes, excess, groups @ self.sums, detected, variance))
        return results

    def _ranked(self, genes: slice, members: list) -> list[tuple[Floats, Floats, Floats]]:
        """For each grouping: its groups' rank sums among the non-zero values, their numbers of
        those values, and the sum of the ties' cubes."""
        coding, keys, n_genes = self.coding, self.tally.indices, genes.stop - genes.start
        ends = np.array([coding.first_key(genes.start), coding.first_key(genes.stop)], keys.dtype)
        part = slice(*keys.searchsorted(ends))
        keys, repeats = keys[part] - ends[0], self.tally.data[part].astype(np.float64)
        values, labels = keys >> coding.label_bits, keys & ((1 << coding.label_bits) - 1)
        bounds, gene = run_bounds(values).astype(keys.dtype), values >> coding.value_bits
        # A row, and then a column, for each distinct value of a gene.
        shape, places = (len(bounds) - 1, coding.n_labels), gene * coding.n_labels + labels
        by_value = sparse.csr_array((repeats, labels, bounds), shape)
        by_gene = sparse.csc_array((repeats, places, bounds), (n_genes * shape[1], shape[0]))
        seen = (by_gene @ np.ones(shape[0])).reshape(n_genes, -1).T
        filled = np.flatnonzero(seen.any(axis=0))
        starts, results = gene[bounds[:-1]].searchsorted(filled), []
        for groups in members:
            ties, detected = by_value @ groups.sum(axis=0), groups @ seen
            ranks = ties.cumsum()
            ranks -= ties / 2
            summed = groups @ (by_gene @ ranks).reshape(n_genes, -1).T
            # The ranks ran on through the block, so each gene's are started afresh.
            earlier = (total := detected.sum(axis=0)).cumsum() - total
            cubes = np.zeros(n_genes)
            cubes[filled] = np.add.reduceat(ties * ties * ties, starts)
            results.append((summed + detected * (0.5 - earlier), detected, cubes))
        return results
