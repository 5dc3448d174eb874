"""Entries that are listed by gene or in no order, brought into the order of their spots."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse

from parcella.adapters.allowance import allowance
from parcella.adapters.scratch import emptying, needing_room, stacked
from parcella.core.arrays import Ints, Sparse, blocks
from parcella.core.matrix import Matrix

#: So many entries are read, or put in order, at a time.
BATCH_VALUES = 1 << 22
#: Of a sorted run on disk, the spot of every so many entries is remembered.
MARK_EVERY = 1 << 10
#: The bytes that a value takes while entries are sorted into rows.
SORTING_BYTES = 48

#: Columns of equal length: each entry's spot, its gene, its value, and perhaps more.
Entries = tuple[np.ndarray, ...]


def in_bands(parts: Iterable[Entries]) -> Iterator[Entries]:
    """Entries in any order, regrouped into bands of ascending spots. If they fit, that is one."""
    held: list[Entries] = []
    n_values, rest = 0, iter(parts)
    for part in rest:
        held.append(part)
        if not allowance().fits(n_values := n_values + len(part[0]), SORTING_BYTES):
            yield from _merged(chain(emptying(held), rest))
            return
    if held:
        yield _joined(emptying(held))


def from_entries(parts: Iterable[Entries], shape: tuple[int, int]) -> Sparse | Matrix:
    """Entries whose spots are row numbers. Those at one place are summed."""

    def by_spot() -> Iterator[Sparse]:
        first = 0
        for spots, genes, values in in_bands(parts):
            count = int(spots.max()) + 1 - first
            yield sparse.csr_array((values, (spots - first, genes)), (count, shape[1]))
            first += count
        yield sparse.csr_array((shape[0] - first, shape[1]), dtype=np.float32)

    return stacked(by_spot())


def from_columns(data: Any, spots: Any, starts: Ints, n_spots: int) -> Sparse | Matrix:
    """A matrix that is stored gene by gene, whose `data` and `spots` may be arrays on disk."""
    if starts[0] != 0 or starts[-1] != data.shape[0] or (np.diff(starts.astype(int)) < 0).any():
        raise ValueError("the genes do not fit the counts")

    def parts() -> Iterator[Entries]:
        for block, genes in genes_of_entries(starts):
            if (own := spots[block]).min() < 0 or own.max() >= n_spots:
                raise ValueError("a count lies outside the matrix")
            yield own.astype(np.int32), genes, data[block].astype(np.float32)

    return from_entries(parts(), (n_spots, len(starts) - 1))


def genes_of_entries(starts: Ints) -> Iterator[tuple[slice, Ints]]:
    """Batches of entries that are listed gene by gene, with the gene of each."""
    for block in blocks(int(starts[-1]), BATCH_VALUES):
        lengths = np.diff(starts.astype(np.int64).clip(block.start, block.stop))
        yield block, np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)


def _merged(parts: Iterable[Entries]) -> Iterator[Entries]:
    """Each batch is sorted and written. A band then takes its stretch of every batch."""
    with needing_room(), TemporaryDirectory(prefix="parcella-") as folder:
        runs: list[tuple[int, int, Ints]] = []
        with Path(folder, "entries").open("w+b") as file:
            for part in _batches(parts):
                order = np.argsort(part[0], kind="stable")
                records = np.rec.fromarrays([column[order] for column in part])
                runs.append((file.tell(), len(order), records["f0"][::MARK_EVERY].copy()))
                file.write(records.data)
            kind, marks = records.dtype, np.sort(np.concatenate([run[2] for run in runs]))
            cuts = np.unique(marks[:: max(1, BATCH_VALUES // MARK_EVERY)])
            for low, high in pairwise([*cuts.tolist(), np.iinfo(kind[0]).max]):
                found = []
                for offset, length, own in runs:
                    first, last = np.searchsorted(own, [low, high])
                    start, stop = max(first - 1, 0) * MARK_EVERY, min(last * MARK_EVERY, length)
                    file.seek(offset + start * kind.itemsize)
                    read = np.frombuffer(file.read((stop - start) * kind.itemsize), kind)
                    read = read[slice(*np.searchsorted(read["f0"], [low, high]))]
                    found.append(tuple(read[name] for name in kind.names or ()))
                yield _joined(found)


def _batches(parts: Iterable[Entries]) -> Iterator[Entries]:
    held: list[Entries] = []
    for part in parts:
        held.append(part)
        if sum(len(each[0]) for each in held) >= BATCH_VALUES:
            yield _joined(emptying(held))
    if held:
        yield _joined(held)


def _joined(parts: Iterable[Entries]) -> Entries:
    return tuple(map(np.concatenate, zip(*parts, strict=True)))
