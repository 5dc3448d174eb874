"""Ranges of the rows of a CSR matrix in HDF5 or Zarr, as anndata and 10x Genomics store it."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import h5py
import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from parcella.core.arrays import Sparse, blocks

THREADED_BYTES = 1 << 20


def csr_rows(group: Any, rows: slice, n_genes: int, dtype: DTypeLike | None = None) -> Sparse:
    """Slicing through anndata would cost time in proportion to all rows, for every block."""
    first, last, _ = rows.indices(group["indptr"].shape[0] - 1)
    starts = read_dataset(group["indptr"], np.int64, slice(first, last + 1))
    part = slice(int(starts[0]), int(starts[-1]))
    index_type = sparse.get_index_dtype(maxval=abs(part.stop - part.start))
    data = read_dataset(group["data"], dtype or group["data"].dtype, part)
    genes = read_dataset(group["indices"], index_type, part)
    starts = (starts - starts[0]).astype(index_type)
    values = sparse.csr_array((data, genes, starts), (last - first, n_genes))
    values.check_format()  # an index out of range would crash whatever used the matrix
    return values


def read_dataset(dataset: Any, dtype: DTypeLike, part: slice = slice(None)) -> np.ndarray:
    """Of a 1-D dataset. HDF5 inflates on one core, which is most of a matrix's reading time."""
    if not (isinstance(dataset, h5py.Dataset) and dataset.compression):
        return dataset[part].astype(dtype, copy=False)
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
    deflate, shuffle = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE
    if dataset.nbytes < THREADED_BYTES or filters not in ([deflate], [shuffle, deflate]):
        return dataset[part].astype(dtype, copy=False)
    from imagecodecs import deflate_decode  # twice as fast as zlib

    (step,), stored_type = dataset.chunks, dataset.dtype
    first, last, _ = part.indices(len(dataset))
    before = first % step
    values = np.empty(max(last - first, 0) + before, dtype)

    def inflate(offset: int) -> None:
        start, own = first - before + offset, values[offset : offset + step]
        skipped_filters, packed = dataset.id.read_direct_chunk((start,))
        if skipped_filters:
            own[:] = dataset[start : start + len(own)]
            return
        raw = np.frombuffer(deflate_decode(packed, out=step * stored_type.itemsize), np.uint8)
        if shuffle in filters:
            raw = np.stack(list(raw.reshape(stored_type.itemsize, -1)), axis=1).ravel()
        own[:] = raw.view(stored_type)[: len(own)]

    offsets = range(0, len(values), step)  # anndata's chunks are too small to be a task each
    size = THREADED_BYTES // (step * stored_type.itemsize) + 1
    tasks = [offsets[own] for own in blocks(len(offsets), size)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda task: [*map(inflate, task)], tasks))
    return values[before:]
