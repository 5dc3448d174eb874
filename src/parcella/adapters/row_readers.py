"""Readers of rows from files, which a worker can be sent."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from parcella.adapters.checked_values import checked
from parcella.adapters.scratch import Unpacked
from parcella.adapters.stored_rows import csr_rows
from parcella.core.arrays import ROW, Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix, Part


def from_file(
    group: Any,
    shape: tuple[int, int],
    name: str,
    unpacked: Unpacked | None = None,
    *,
    keep_open: bool = False,
) -> Matrix:
    """The matrix of a group with the three arrays of CSR."""
    reader = RowReader(
        group if keep_open else closed(group), shape[1], name, unpacked or Unpacked()
    )
    per_spot = group["data"].shape[0] / max(shape[0], 1)
    return Matrix([Part(reader, np.arange(shape[0], dtype=ROW), per_spot)], shape[1])


def array_rows(stored: Any, rows: slice) -> Any:
    """Of a dense array on disk, or a Dask array."""
    block = stored[rows]
    return block.compute(scheduler="synchronous") if hasattr(block, "compute") else block


@contextmanager
def naming_faults(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"{name} cannot be read from its file: {error}") from error


@dataclass(frozen=True)
class RowReader:
    #: An array, a group of CSR, or where either lies.
    stored: Any
    n_genes: int
    name: str
    unpacked: Unpacked | None = None

    def __call__(self, rows: slice) -> Sparse:
        if self.unpacked and (kept := self.unpacked.find(rows)) is not None:
            return kept
        place = self.stored
        opening = place.opened() if isinstance(place, _InFile) else nullcontext(place)
        with naming_faults(self.name), opening as stored:
            if hasattr(stored, "shape"):
                return checked(array_rows(stored, rows), self.name)
            block = csr_rows(stored, rows, self.n_genes, np.float32)
            is_packed = isinstance(stored, h5py.Group) and stored["data"].compression
        values = checked(block, self.name)
        was_sorted = not np.may_share_memory(values.data, block.data)
        if self.unpacked and (is_packed or was_sorted):
            self.unpacked.keep(rows, values)
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        return RowReader, (closed(self.stored), self.n_genes, self.name)


@dataclass(frozen=True)
class _InFile:
    """A matrix in HDF5 that is opened for each read: a worker can be sent it, and a cohort does
    not run out of open files."""

    path: Path
    element: str
    modified: int

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if int(self.path.stat().st_mtime) != self.modified:
            raise OSError(f"{self.path} has changed since it was opened.")
        with h5py.File(self.path) as file:
            yield file[self.element]


def closed(stored: Any) -> Any:
    if not isinstance(stored, h5py.HLObject):
        return stored
    path = Path(stored.file.filename).resolve()
    return _InFile(path, stored.name, int(path.stat().st_mtime))
