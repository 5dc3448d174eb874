"""Whatever an AnnData holds as `X` or a layer, in memory or on disk, as a checked `Matrix`."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import h5py
import numpy as np
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from parcella.adapters.allowance import Allowance, allowing
from parcella.adapters.checked_values import checked
from parcella.adapters.regrouping import from_columns
from parcella.adapters.row_readers import RowReader, array_rows, closed, from_file, naming_faults
from parcella.adapters.scratch import Unpacked
from parcella.adapters.stored_rows import csr_rows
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
    """Values on disk are checked as they are read. Those stored by gene are reordered first."""
    if hasattr(stored, "compute") and (rows := _BEHIND.get(stored.name)):
        return rows.matrix
    if not is_on_disk(stored):
        return Matrix.of(checked(stored, name))
    if not isinstance(stored, CSRDataset | CSCDataset):
        return _dense_or_dask(stored, name, keep_open)
    copies = _copies_of(stored) if keep_open else {}
    if isinstance(stored, CSRDataset):
        unpacked = copies.setdefault("unpacked", Unpacked())
        return from_file(stored.group, stored.shape, name, unpacked, keep_open=keep_open)
    if "by spot" not in copies:
        with naming_faults(name), allowing(Allowance.of(stream=True)):
            arrays = stored.group["data"], stored.group["indices"], stored.group["indptr"][:]
            values = from_columns(*arrays, stored.shape[0])
        copies["by spot"] = values if isinstance(values, Matrix) else Matrix.of(values)
    return copies["by spot"]


def rows_of(stored: Any, rows: slice) -> Any:
    """A range of rows of a matrix on disk, as they are stored."""
    if isinstance(stored, CSCDataset):
        numbers = np.arange(*rows.indices(stored.shape[0]))
        return as_matrix(stored, "X")[numbers].read().astype(stored.dtype)
    if isinstance(stored, CSRDataset):
        return csr_rows(stored.group, rows, stored.shape[1])
    return array_rows(stored, rows)


def _dense_or_dask(stored: Any, name: str, keep_open: bool) -> Matrix:
    n_spots, n_genes = stored.shape
    per_spot = n_genes
    if hasattr(stored, "compute"):  # a Dask array does not say how sparse it is
        per_spot = checked(rows_of(stored, slice(stored.chunksize[0])), name).nnz
        per_spot /= stored.chunksize[0]
    reader = RowReader(stored if keep_open else closed(stored), n_genes, name)
    return Matrix([Part(reader, np.arange(n_spots), per_spot)], n_genes)


def _copies_of(stored: CSRDataset | CSCDataset) -> dict[str, Any]:
    """Where a matrix's temporary copies are kept, since every analysis asks for it again."""
    if not isinstance(group := stored.group, h5py.Group):
        return _kept(stored)
    # A backed AnnData wraps its group anew each time. HDF5 numbers each opening of a file.
    return _kept((group.id.fileno, group.name)) if group.file.mode == "r" else {}


@lru_cache(maxsize=4)
def _kept(identity: object) -> dict[str, Any]:
    return {}
