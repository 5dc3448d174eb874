"""Values by spot and gene that are worked on a block of spots at a time, in memory or on disk."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from parcella.core.arrays import Ints, Mask, Sparse, blocks, stacked_rows
from parcella.core.threads import thread_count, threaded
from parcella.core.workers import Cluster, current_cluster, fellow_workers

BLOCK_VALUES = 1 << 21
# Blocks from memory cost little to fetch, and stay in the cache if so many times smaller.
SMALLER_IN_MEMORY = 4
BLOCK_SPOTS = 1 << 15
BLOCKS_PER_TASK, SHARED_BLOCKS = 4, 16
PROBED_RUNS, RUN_SPOTS = 16, 256

Step = Callable[[Sparse], Sparse]


@dataclass(frozen=True)
class Part:
    """Ascending rows of a matrix, or of a function that reads a range of rows from disk."""

    source: Sparse | Callable[[slice], Sparse]
    rows: Ints
    values_per_spot: float
    steps: tuple[Step, ...] = ()

    def pieces(self) -> list[Part]:
        values = BLOCK_VALUES if callable(self.source) else BLOCK_VALUES / SMALLER_IN_MEMORY
        size = int(np.clip(values / max(self.values_per_spot, 1), 1, BLOCK_SPOTS))
        places = self.rows if callable(self.source) else np.arange(len(self.rows))
        cuts = np.flatnonzero(np.diff(places // size)) + 1
        return [replace(self, rows=rows) for rows in np.split(self.rows, cuts)]

    def read(self) -> Sparse:
        block = self._stored()
        for step in self.steps:
            block = step(block)
        return block

    def _stored(self) -> Sparse:
        first, last = int(self.rows[0]), int(self.rows[-1])
        if callable(self.source):
            block = self.source(slice(first, last + 1))
            return block if block.shape[0] == len(self.rows) else block[self.rows - first]
        return self.source if len(self.rows) == self.source.shape[0] else self.source[self.rows]

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the part's own rows go to a worker."""
        if callable(self.source):
            return Part, (self.source, self.rows, self.values_per_spot, self.steps)
        return Part, (self._stored(), np.arange(len(self.rows)), self.values_per_spot, self.steps)


@dataclass(frozen=True)
class Matrix:
    """Selecting rows and adding steps reads nothing. Do not write to the blocks that it gives."""

    parts: Sequence[Part]
    n_genes: int
    #: Where `map` runs, if not here.
    cluster: Cluster | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """On a worker, `map` runs there."""
        return Matrix, (self.parts, self.n_genes)

    @classmethod
    def of(cls, values: Sparse) -> Matrix:
        n_spots, n_genes = values.shape
        return cls([Part(values, np.arange(n_spots), values.nnz / max(n_spots, 1))], n_genes)

    @classmethod
    def stack(cls, matrices: Sequence[Matrix]) -> Matrix:
        return cls([part for matrix in matrices for part in matrix.parts], matrices[0].n_genes)

    def __len__(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(len(part.rows) for part in self.parts)])

    @property
    def on_disk(self) -> bool:
        return any(callable(part.source) for part in self.parts)

    @property
    def n_values(self) -> float:
        """About how many are stored."""
        return sum(part.values_per_spot * len(part.rows) for part in self.parts)

    def __getitem__(self, rows: Ints | Mask) -> Matrix:
        """The spots of a mask, or of row numbers in ascending order."""
        numbers = np.flatnonzero(rows) if rows.dtype == bool else rows
        if len(numbers) == len(self):
            return self
        cuts = np.searchsorted(numbers, (starts := self._starts).astype(numbers.dtype))
        kept = [
            replace(
                self.parts[i], rows=self.parts[i].rows[numbers[cuts[i] : cuts[i + 1]] - starts[i]]
            )
            for i in np.flatnonzero(np.diff(cuts)).tolist()
        ]
        return replace(self, parts=kept)

    def then(self, step: Step, n_genes: int | None = None) -> Matrix:
        """After a step that treats each spot by itself, and may leave another number of genes."""
        parts = [replace(part, steps=(*part.steps, step)) for part in self.parts]
        return replace(self, parts=parts, n_genes=self.n_genes if n_genes is None else n_genes)

    def on_workers(self) -> Matrix:
        """Inside a `connected` block, `map` then runs on that cluster."""
        return replace(self, cluster=current_cluster())

    def genes(self, columns: Ints) -> Matrix:
        return self.then(itemgetter((slice(None), columns)), len(columns))

    def map[Result](
        self, function: Callable[..., Result], *by_spot: np.ndarray
    ) -> Iterator[Result]:
        """The function of each block in turn, and of the same rows of the arrays.

        A cluster is sent the function with all that it refers to, and gives it copies of the rows.
        """
        pieces = [piece for part in self.parts for piece in part.pieces()]
        ends = np.cumsum([0, *(len(piece.rows) for piece in pieces)])
        calls = [
            (piece, *(array[start:stop] for array in by_spot))
            for piece, (start, stop) in zip(pieces, pairwise(ends), strict=True)
        ]
        if self.cluster is None:
            for wave in blocks(len(calls), 4 * thread_count()):
                yield from _applied(function, calls[wave])
            return
        waves = [(function, calls[wave]) for wave in blocks(len(calls), BLOCKS_PER_TASK)]
        futures = self.cluster.submit(_applied, waves)
        while futures:
            yield from self.cluster.gather([futures.pop(0)])[0]

    def by_spot(self, function: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
        """The rows that `map` gives, as one array."""
        return stacked_rows(self.map(function, *arrays), len(self))

    def read(self) -> Sparse:
        """All of it, in memory."""
        if len(self.parts) == 1 and not self.on_disk and not self.parts[0].steps:
            return self.parts[0].read()
        first, *others = replace(self, cluster=None).map(lambda block: block)
        return sparse.vstack([first, *others], format="csr") if others else first

    def held(self) -> Matrix:
        """The same, read once and for all."""
        return Matrix.of(self.read())

    def probe(self) -> Sparse:
        """What to judge the values by: all that are in memory, or runs of spots from all over."""
        if not self.on_disk:
            return self.read()
        runs = np.linspace(0, len(self), PROBED_RUNS, endpoint=False, dtype=int)
        rows = np.unique(runs[:, None] + np.arange(RUN_SPOTS))
        return self[rows[rows < len(self)]].read()


@contextmanager
def shared_out(values: Matrix) -> Iterator[Matrix]:
    """On a worker, many values in files are gone through by all the workers."""
    is_large = values.on_disk and values.n_values > SHARED_BLOCKS * BLOCK_VALUES
    with fellow_workers() if is_large else nullcontext() as cluster:
        yield replace(values, cluster=cluster)


def _applied[Result](function: Callable[..., Result], calls: Sequence[tuple]) -> list[Result]:
    return threaded(lambda call: function(call[0].read(), *call[1:]), calls)
