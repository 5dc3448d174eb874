"""Leave the counts of an `.h5ad` or `.zarr` on disk: when, and how."""

import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import h5py
from anndata import AnnData
from anndata.abc import CSRDataset
from anndata.experimental import read_dispatched
from anndata.io import sparse_dataset
from scipy import sparse

from parcella.adapters.allowance import BYTES_PER_SPARSE_VALUE, Allowance
from parcella.adapters.matrices import as_matrix, rows_of, streamed
from parcella.core.errors import InputError
from parcella.io.files import HDF5_COMPLAINTS, reading

MATRIX = re.compile(r"/(X|raw/X|layers/[^/]+)")

#: Makes what the AnnData holds from a matrix on disk and its file's name.
Opener = Callable[[Any, str], Any]


def choose_opener(
    stores: Sequence[Path], stream: bool | float | None, several: bool
) -> Opener | None:
    """How the stores' matrices are opened; None if they are read into memory."""
    if not isinstance(stream, bool):
        if (size := sum(map(_matrix_bytes, stores))) <= Allowance.of(stream).left:
            return None
        # Unlike an open HDF5 file, a Zarr store can be written over, and its counts lost.
        if stream is None and (folder := next(filter(Path.is_dir, stores), None)):
            raise InputError(
                f"{folder}: the counts take {size / 1e9:.0f} GB, over half of the memory. Pass "
                "stream=True, and write the result to another path."
            )
    elif not stream:
        return None
    return _closed if several else _as_it_is


def open_store(root: Any, opener: Opener) -> AnnData:
    file = root.filename if isinstance(root, h5py.File) else str(root.store_path)

    def read(func: Any, elem_name: str, elem: Any, *, iospec: Any) -> Any:
        if not MATRIX.fullmatch(elem_name):
            return func(elem)
        if iospec.encoding_type in ("csr_matrix", "csc_matrix"):
            return opener(sparse_dataset(elem), file)
        return opener(elem, file) if hasattr(elem, "shape") else func(elem)

    return read_dispatched(root, read)


def inflated(matrix: Any, _: str) -> Any:
    """In memory after all, but unpacked faster than anndata does it."""
    if isinstance(matrix, CSRDataset):
        return sparse.csr_matrix(rows_of(matrix, slice(None)))
    return matrix.to_memory() if hasattr(matrix, "to_memory") else matrix[()]


def _as_it_is(matrix: Any, _: str) -> Any:
    """anndata's own kinds of matrix on disk, which it can write."""
    return matrix


def _closed(matrix: Any, file: str) -> Any:
    return streamed(as_matrix(matrix, f"A matrix of {file}", keep_open=False))


def _matrix_bytes(path: Path) -> int:
    """What the matrices would take in memory."""
    with reading(path, *HDF5_COMPLAINTS, ValueError):
        if path.is_dir():
            import zarr

            return _bytes_in(zarr.open_group(path, mode="r"))
        if path.suffix.lower() == ".gz":
            return 0
        with h5py.File(path) as file:
            return _bytes_in(file)


def _bytes_in(root: Any) -> int:
    if "tables" in root:
        return max((_bytes_in(root["tables"][name]) for name in root["tables"]), default=0)
    names = ["X", "raw/X", *(f"layers/{name}" for name in root.get("layers", ()))]
    return sum(
        math.prod(matrix.shape) * matrix.dtype.itemsize
        if hasattr(matrix, "shape")
        else matrix["data"].shape[0] * BYTES_PER_SPARSE_VALUE
        for matrix in (root[name] for name in names if name in root)
    )
