"""Rank sums of every gene in every group of spots, from the non-zero values alone.

A gene's zeros are one tie whose rank is known, so only the stored values are sorted, once for all
comparisons. Spots with the same value and label are then counted together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from parcella.core import bands
from parcella.core.arrays import Floats, Ints
from parcella.core.matrix import Matrix
from parcella.core.panels import Panels
from parcella.core.progress import step
from parcella.core.threads import threaded

VALUES_PER_BLOCK = 2**17
GENES_PER_BLOCK = 2**14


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


def rank_sums(
    values: Matrix, labels: Ints, groupings: Sequence[Ints], panels: Panels
) -> list[RankSums]:
    """Rank positive float32 values once for each grouping, each gene where it was measured.

    A grouping gives each label its group, or -1 to leave those spots out.
    """
    sizes = [_group_sizes(grouping, labels, panels) for grouping in groupings]
    short_labels = labels.astype(np.uint16)

    def block(
        band: sparse.csc_array, start: int, ends: tuple[int, int]
    ) -> list[tuple[Floats, ...]]:
        tally, genes = _Tally(band, *ends, short_labels), slice(start + ends[0], start + ends[1])
        return [tally.rank(own, size[:, genes]) for own, size in zip(groupings, sizes, strict=True)]

    blocks, start = [], 0
    with step("Ranking genes"):
        for band in bands.by_gene(values):
            cuts = np.searchsorted(band.indptr, np.arange(0, band.nnz, VALUES_PER_BLOCK))
            cuts = np.unique([*cuts, *range(0, band.shape[1], GENES_PER_BLOCK), band.shape[1]])
            blocks += threaded(partial(block, band, start), list(pairwise(cuts)))
            start += band.shape[1]
    return [
        RankSums(size, *(np.hstack(field) for field in zip(*parts, strict=True)))
        for size, *parts in zip(sizes, *blocks, strict=True)
    ]


def _group_sizes(grouping: Ints, labels: Ints, panels: Panels) -> Floats:
    return panels.sizes(grouping[labels] + 1, grouping.max() + 2)[1:]


class _Tally:
    """The distinct (gene, value, label) of some genes, in that order, and how often each occurs."""

    def __init__(self, by_gene: sparse.csc_array, first: int, last: int, labels: Ints) -> None:
        bounds = by_gene.indptr[first : last + 1]
        part = slice(bounds[0], bounds[-1])
        self.n_genes = last - first
        # Positive floats sort as their bits do, so one integer holds gene, value and label.
        keys = np.repeat(np.arange(self.n_genes, dtype=np.int64) << 32, np.diff(bounds))
        keys |= by_gene.data[part].view(np.int32)
        keys <<= 16
        keys |= labels.take(by_gene.indices[part])
        keys.sort()
        ends = _run_ends(keys)
        self.repeats = np.diff(ends, prepend=-1).astype(np.float64)
        keys = keys[ends]
        self.labels, self.keys = keys & 0xFFFF, keys >> 16

    def rank(self, grouping: Ints, sizes: Floats) -> tuple[Floats, ...]:
        groups, keys, repeats = grouping.take(self.labels), self.keys, self.repeats
        if grouping.min() < 0:
            used = np.flatnonzero(groups >= 0)
            groups, keys, repeats = groups.take(used), keys.take(used), repeats.take(used)
        genes, n = keys >> 32, sizes.sum(axis=0)
        places = groups * self.n_genes + genes

        def total(weights: Floats) -> Floats:
            flat = np.bincount(places, weights, len(sizes) * self.n_genes)
            return flat.reshape(len(sizes), -1).astype(float, copy=False)

        ends = _run_ends(keys)
        last_ranks = repeats.cumsum()[ends]
        ties = np.diff(last_ranks, prepend=0)
        ranks = np.repeat(last_ranks - (ties - 1) / 2, np.diff(ends, prepend=-1))
        detected = total(repeats)
        zeros = n - detected.sum(axis=0)
        # The ranks ran on through the block: start each gene's afresh, above its zeros.
        summed = total(ranks * repeats) + detected * (n - detected.sum(axis=0).cumsum())
        excess = summed + (sizes - detected) * (zeros + 1) / 2 - sizes * (n + 1) / 2
        cubes = np.bincount(genes[ends], ties * ties * ties, self.n_genes) + zeros * zeros * zeros
        variance = np.maximum(n * n * n - cubes, 0) / (12 * np.maximum(n - 1, 1))
        return excess, total(keys.astype(np.int32).view(np.float32) * repeats), detected, variance


def _run_ends(keys: Ints) -> Ints:
    last = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[:-1], keys[1:], out=last[:-1])
    return np.flatnonzero(last)
