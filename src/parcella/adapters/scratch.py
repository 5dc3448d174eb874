"""Counts and other arrays that go to temporary files when they are too large for memory."""

import errno
import math
import shutil
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile, gettempdir, mkdtemp
from typing import Any

import numpy as np
from scipy import sparse

from parcella.adapters.allowance import allowance
from parcella.adapters.checked_values import checked
from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix, Part

#: The bytes that a value takes while blocks are stacked.
STACKING_BYTES = 16
#: An unpacked block is kept if it has so many values, and the disk so much room to spare.
FEWEST_KEPT, SPARE_BYTES = 1 << 18, 5e9
MAPPED_BYTES = 1 << 27


def roomy(shape: tuple[int, ...], kind: np.dtype) -> np.ndarray:
    """Zeros. Many lie in a temporary file, which the system holds in memory only if it has room."""
    size = math.prod(shape) * kind.itemsize
    if size < MAPPED_BYTES or kind.hasobject or not _has_room(size):
        return np.zeros(shape, kind)
    with TemporaryFile() as file:
        return np.asarray(np.memmap(file, kind, "w+", shape=shape))


def _has_room(size: int = 0) -> bool:
    return shutil.disk_usage(gettempdir()).free > size + SPARE_BYTES


def stacked(by_spot: Iterable[Sparse]) -> Sparse | Matrix:
    """One or more blocks of rows as a matrix: in memory while the allowance lasts, else on disk."""
    held: list[Sparse] = []
    n_values, rest = 0, iter(by_spot)
    for block in rest:
        held.append(block)
        if not allowance().fits(n_values := n_values + block.nnz, STACKING_BYTES):
            return _written(chain(emptying(held), rest), block.shape[1])
    allowance().take(n_values)
    return sparse.vstack(held, format="csr") if len(held) > 1 else held[0]


def emptying(held: list[Any]) -> Iterator[Any]:
    """The items, each of which the list lets go of."""
    held.reverse()
    while held:
        yield held.pop()


class Unpacked:
    """Keeps the blocks that had to be inflated or sorted, for a run reads them many times."""

    def __init__(self) -> None:
        self.blocks: dict[tuple[int, int], _OnScratch] = {}

    def find(self, rows: slice) -> Sparse | None:
        for (first, last), kept in list(self.blocks.items()):
            if first <= rows.start and rows.stop <= last:
                return kept(slice(rows.start - first, rows.stop - first))
        return None

    def keep(self, rows: slice, block: Sparse) -> None:
        if block.nnz >= FEWEST_KEPT and _has_room():
            kept = _OnScratch(block.shape[1])
            kept.append(block)
            self.blocks[rows.start, rows.stop] = kept


class _OnScratch:
    """The three arrays of a CSR matrix, in files that last as long as anything refers to this."""

    def __init__(self, n_genes: int) -> None:
        self.n_spots, self.n_genes, self.n_values = 0, n_genes, 0
        with needing_room():
            self.folder = Path(mkdtemp(prefix="parcella-"))
            weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
            (self.folder / "starts").write_bytes(bytes(8))

    def append(self, block: Sparse) -> None:
        ends = block.indptr[1:].astype(np.int64) + self.n_values
        arrays = {"data": block.data, "genes": block.indices.astype(np.int32), "starts": ends}
        for name, array in arrays.items():
            with needing_room(), (self.folder / name).open("ab") as file:
                file.write(array.data)
        self.n_spots, self.n_values = self.n_spots + len(ends), self.n_values + block.nnz

    def __call__(self, rows: slice) -> Sparse:
        starts = self._read("starts", np.int64, rows.start, rows.stop + 1)
        data = self._read("data", np.float32, starts[0], starts[-1])
        genes = self._read("genes", np.int32, starts[0], starts[-1])
        arrays = data, genes, (starts - starts[0]).astype(np.int32)
        return sparse.csr_array(arrays, (len(starts) - 1, self.n_genes))

    def _read(self, name: str, kind: type, first: int, last: int) -> np.ndarray:
        try:
            offset = first * np.dtype(kind).itemsize
            return np.fromfile(self.folder / name, kind, last - first, offset=offset)
        except OSError as error:
            raise InputError(f"The streamed counts are gone from {self.folder}.") from error


class _LocalPart(Part):
    def __reduce__(self) -> tuple[Any, ...]:
        """A worker may be on another machine, so it is sent its rows and not the folder."""
        rows = replace(self, steps=()).read()
        return Part, (rows, np.arange(len(self.rows)), self.values_per_spot, self.steps)


def _written(by_spot: Iterable[Sparse], n_genes: int) -> Matrix:
    files = _OnScratch(n_genes)
    for block in by_spot:
        files.append(checked(block, "The matrix"))
    per_spot = files.n_values / max(files.n_spots, 1)
    return Matrix([_LocalPart(files, np.arange(files.n_spots), per_spot)], n_genes)


@contextmanager
def needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"Streaming needs more room in {gettempdir()}. Set TMPDIR to a larger disk."
        ) from error
