"""Matrix Market files, read whole or a batch of lines at a time."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from parcella.adapters.allowance import allowance
from parcella.adapters.regrouping import Entries, from_entries
from parcella.core.arrays import Sparse
from parcella.core.matrix import Matrix
from parcella.io.files import open_bytes, reading
from parcella.io.limits import check_claim, check_size

PIECE_BYTES = 1 << 25
#: What a value takes while the whole file is parsed.
PARSING_BYTES = 28


def mtx_shape(path: Path) -> tuple[int, int]:
    """From the header, which is checked against the limits."""
    return _header(path)[:2]


def read_mtx(path: Path, *, spots_in_rows: bool) -> Sparse | Matrix:
    """Spots × genes."""
    from scipy.io import mmread

    rows, columns, n_values, *kind = _header(path)
    step, shape = (1, (rows, columns)) if spots_in_rows else (-1, (columns, rows))
    is_plain = kind[::2] == ["coordinate", "general"]
    with reading(path, ValueError, OverflowError):
        if is_plain and not allowance().fits(n_values, PARSING_BYTES):
            parts = ((*part.coords[::step], part.data.astype(np.float32)) for part in _pieces(path))
            return from_entries(parts, shape)
        allowance().take(n_values)
        entries = mmread(path, spmatrix=False)
    if not sparse.issparse(entries):
        return sparse.csr_array(entries if spots_in_rows else entries.T)
    return _in_rows((*entries.coords[::step], entries.data), shape)


def _in_rows(entries: Entries, shape: tuple[int, int]) -> Sparse:
    """Space Ranger lists the entries spot by spot, so they need no sorting."""
    spots, genes, data = entries
    if (spots[1:] < spots[:-1]).any():
        return sparse.csr_array((data, (spots, genes)), shape)
    starts = np.searchsorted(spots, np.arange(shape[0] + 1, dtype=spots.dtype))
    starts = starts.astype(sparse.get_index_dtype(maxval=len(spots)))
    values = sparse.csr_array((data.astype(np.float32), genes, starts), shape)
    values.sum_duplicates()
    return values


def _header(path: Path) -> tuple[int, int, int, str, str, str]:
    from scipy.io import mminfo

    with reading(path, ValueError, OverflowError):
        header = mminfo(path)
    check_size(path, max(header[:2]), min(header[:2]), header[2])
    check_claim(path, 16 * header[2])
    return header


def _pieces(path: Path) -> Iterator[sparse.coo_array]:
    """Each batch of lines gets a header of its own, and so goes through scipy's parser."""
    from scipy.io import mmread

    rows, columns, n_left = _header(path)[:3]
    with io.BufferedReader(open_bytes(path)) as file:
        banner = file.readline()
        next(line for line in file if line.strip() and not line.startswith(b"%"))
        while lines := (file.read(PIECE_BYTES) + file.readline()).strip():
            count = lines.count(b"\n") + 1
            n_left -= count
            header = banner + f"{rows} {columns} {count}\n".encode()
            yield mmread(io.BytesIO(header + lines + b"\n"), spmatrix=False)
    if n_left:
        raise ValueError("it has another number of entries than its header says")
