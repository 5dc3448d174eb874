"""Whatever an AnnData holds as `X` or a layer, in memory or on disk, as a checked `Matrix`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import h5py
import numpy as np
from anndata.abc import CSCDataset, CSRDataset
from anndata.io import sparse_dataset
from scipy import sparse

from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix, Part


@dataclass(frozen=True, eq=False)
class _Rows:
    """A `Matrix` as Dask indexes it."""

    matrix: Matrix
    dtype, ndim = np.dtype(np.float32), 2

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.matrix), self.matrix.n_genes

    def __getitem__(self, index: tuple[slice, slice]) -> sparse.csr_matrix:
        rows = np.arange(*index[0].indices(len(self.matrix)))
        block = self.matrix[rows].read() if len(rows) else (0, self.matrix.n_genes)
        return sparse.csr_matrix(block, dtype=self.dtype)[:, index[1]]


# By the name of their Dask array, which keeps them alive. Reading through the array's graph
# instead would send every worker the graph of the whole cohort.
_BEHIND: WeakValueDictionary[str, _Rows] = WeakValueDictionary()


def streamed(matrix: Matrix) -> Any:
    """Counts that stay in their files, as a Dask array, which an AnnData can hold."""
    import dask.array

    rows, empty = _Rows(matrix), sparse.csr_matrix((0, 0), dtype=np.float32)
    sizes = tuple(len(piece.rows) for part in matrix.parts for piece in part.pieces())
    chunks = sizes, (matrix.n_genes,)
    array = dask.array.from_array(rows, chunks, name=False, asarray=False, fancy=False, meta=empty)
    _BEHIND[array.name] = rows
    return array


def is_on_disk(stored: Any) -> bool:
    return not (stored is None or isinstance(stored, np.ndarray) or sparse.issparse(stored))


def as_matrix(stored: Any, name: str, *, keep_open: bool = True) -> Matrix:
    """Values on disk are checked as they are read. Those stored by gene are read whole."""
    if hasattr(stored, "compute") and (rows := _BEHIND.get(stored.name)):
        return rows.matrix
    if isinstance(stored, CSCDataset):
        stored = stored.to_memory()
    if not is_on_disk(stored):
        return Matrix.of(checked(stored, name))
    n_spots, n_genes = stored.shape
    per_spot = n_genes
    if isinstance(stored, CSRDataset):
        per_spot = stored.group["data"].shape[0] / max(n_spots, 1)
    elif hasattr(stored, "compute"):  # a Dask array does not say how sparse it is
        per_spot = checked(rows_of(stored, slice(stored.chunksize[0])), name).nnz
        per_spot /= stored.chunksize[0]
    reader = _Reader(stored if keep_open else _closed(stored), name)
    return Matrix([Part(reader, np.arange(n_spots), per_spot)], n_genes)


def rows_of(stored: Any, rows: slice) -> Any:
    """A range of rows of a matrix on disk, as they are stored."""
    block = stored[rows]
    return block.compute(scheduler="synchronous") if hasattr(block, "compute") else block


def checked(stored: Any, name: str) -> Sparse:
    """In float32 CSR form, finite and without stored zeros. It may share the caller's memory."""
    if not sparse.issparse(stored):
        stored = sparse.csr_array(np.asarray(stored, dtype=np.float32))
    stored = stored.tocsr()
    # With wider indices than it needs, scipy copies them all whenever rows are taken.
    indices = sparse.safely_cast_index_arrays(stored, sparse.get_index_dtype(maxval=stored.nnz))
    values = sparse.csr_array((stored.data.astype(np.float32, copy=False), *indices), stored.shape)
    if not np.isfinite([values.data.min(initial=0), values.data.max(initial=0)]).all():
        raise InputError(f"{name} holds NaN or infinite values.")
    if not (values.has_canonical_format and values.data.all()):
        values = values.copy()
        values.sum_duplicates()
        values.eliminate_zeros()
    return values


@dataclass(frozen=True)
class _Reader:
    stored: Any
    name: str

    def __call__(self, rows: slice) -> Sparse:
        try:
            block = rows_of(self.stored, rows)
            if sparse.issparse(block):
                block.check_format()
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"{self.name} cannot be read from its file: {error}") from error
        return checked(block, self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, (_closed(self.stored), self.name)


@dataclass(frozen=True)
class _InFile:
    """A matrix in HDF5 that is opened for each read: a worker can be sent it, and a cohort does
    not run out of open files."""

    path: Path
    element: str
    modified: int

    def __getitem__(self, rows: slice) -> Any:
        if int(self.path.stat().st_mtime) != self.modified:
            raise OSError(f"{self.path} has changed since it was opened.")
        with h5py.File(self.path) as file:
            stored = file[self.element]
            if isinstance(stored, h5py.Group):
                stored = sparse_dataset(stored, should_cache_indptr=False)
            return stored[rows]


def _closed(stored: Any) -> Any:
    element = getattr(stored, "group", stored)
    if not isinstance(element, h5py.HLObject):
        return stored
    path = Path(element.file.filename).resolve()
    return _InFile(path, element.name, int(path.stat().st_mtime))
