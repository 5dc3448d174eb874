"""How many spots of each label have each value of each gene.

Tallies of different spots add up, so ranks need neither all counts in memory nor one machine.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from parcella.core.arrays import Ints, Sparse
from parcella.core.matrix import Matrix

#: Up to so many stored values are ranked as they are. More are rounded, which bounds the tally.
EXACT_VALUES = 1 << 25
#: As powers of two: the steps of all genes together, and the fewest and most of one gene.
ALL_STEPS, STEPS = 20, (8, 11)
FLOAT_BITS = 31


@dataclass(frozen=True)
class Coding:
    """One integer holds a gene, a value and a label, and sorts by them in that order."""

    n_genes: int
    n_labels: int
    #: The top of the steps that values are rounded to; None to leave them exact.
    highest: float | None = None

    @property
    def label_bits(self) -> int:
        return (self.n_labels - 1).bit_length()

    @property
    def value_bits(self) -> int:
        if self.highest is None:
            return FLOAT_BITS
        return int(np.clip(ALL_STEPS - (self.n_genes - 1).bit_length(), *STEPS))

    def first_key(self, gene: int) -> int:
        return gene << (self.value_bits + self.label_bits)

    def keys(self, block: Sparse, labels: Ints) -> Ints:
        keys = block.indices.astype(sparse.get_index_dtype(maxval=self.first_key(self.n_genes)))
        keys <<= self.value_bits
        if self.highest is None:
            keys |= block.data.view(np.int32)  # positive floats sort as their bits do
        else:
            top = (1 << self.value_bits) - 1
            keys |= np.minimum(block.data * np.float32(top / self.highest), top).astype(np.int32)
        keys <<= self.label_bits
        keys |= np.repeat(labels.astype(keys.dtype), np.diff(block.indptr))
        return keys


def tally(values: Matrix, labels: Ints, coding: Coding) -> Sparse:
    """Of positive float32 values: one row, with a column for each key. Zeros are not listed."""
    keys = np.concatenate(list(values.map(coding.keys, labels)))
    keys.sort()
    bounds = run_bounds(keys)
    repeats = np.diff(bounds).astype(np.int32)
    row = repeats, keys[bounds[:-1]], np.array([0, len(repeats)], np.int32)
    return sparse.csr_array(row, shape=(1, coding.first_key(coding.n_genes)))


def run_bounds(keys: Ints) -> Ints:
    """Where each run of equal keys starts, and where the last one ends."""
    is_bound = np.ones(len(keys) + 1, dtype=bool)
    np.not_equal(keys[:-1], keys[1:], out=is_bound[1:-1])
    return np.flatnonzero(is_bound)
