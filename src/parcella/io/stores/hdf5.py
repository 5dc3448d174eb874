"""Checks and fast reads of HDF5 files."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import DTypeLike

from parcella.io.limits import check_claim

THREADED_BYTES = 1 << 20


def check_claims(path: Path, file: h5py.File) -> None:
    """Refuse a file whose datasets are declared far larger than what it stores."""
    sizes = []
    file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_claim(path, sum(sizes))


def read_dataset(dataset: h5py.Dataset, dtype: DTypeLike) -> np.ndarray:
    """A 1-D dataset. HDF5 inflates on one core, which is most of a large matrix's reading time."""
    settings = dataset.id.get_create_plist()
    filters = [settings.get_filter(i)[0] for i in range(settings.get_nfilters())]
    deflate, shuffle = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE
    if dataset.nbytes < THREADED_BYTES or filters not in ([deflate], [shuffle, deflate]):
        return dataset[()].astype(dtype, copy=False)
    from imagecodecs import deflate_decode  # twice as fast as zlib

    values = np.empty(dataset.shape, dtype)
    (step,), stored_type = dataset.chunks, dataset.dtype

    def inflate(start: int) -> None:
        skipped_filters, packed = dataset.id.read_direct_chunk((start,))
        part = values[start : start + step]
        if skipped_filters:
            part[:] = dataset[start : start + step]
            return
        raw = np.frombuffer(deflate_decode(packed, out=step * stored_type.itemsize), np.uint8)
        if shuffle in filters:
            raw = np.stack(list(raw.reshape(stored_type.itemsize, -1)), axis=1).ravel()
        part[:] = raw.view(stored_type)[: len(part)]

    with ThreadPoolExecutor() as pool:
        list(pool.map(inflate, range(0, len(values), step)))
    return values
