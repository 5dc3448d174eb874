"""A matrix by gene, in bands of genes that fit in memory."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import numpy as np
from scipy import sparse

from parcella.core.errors import InputError
from parcella.core.matrix import Matrix

BAND_VALUES = 1 << 26
ENTRY = np.dtype([("spot", np.int32), ("gene", np.int32), ("value", np.float32)])


def by_gene(values: Matrix) -> Iterator[sparse.csc_array]:
    """Consecutive genes' columns for all spots.

    A large matrix on disk is dealt into a temporary file for each band, since reading it once
    for every band would take quadratic time.
    """
    if not values.on_disk or values.n_values <= BAND_VALUES:
        yield values.read().tocsc()
        return
    seen = np.cumsum(np.bincount(values.probe().indices, minlength=values.n_genes) + 1)
    bands = seen * (values.n_values / seen[-1]) // BAND_VALUES
    cuts = [0, *(np.flatnonzero(np.diff(bands)) + 1), values.n_genes]
    with TemporaryDirectory(prefix="parcella-") as folder:
        files = {Path(folder, str(first)): slice(first, last) for first, last in pairwise(cuts)}
        _deal(values, files)
        for file, genes in files.items():
            yield _band(file, (len(values), genes.stop - genes.start))


def _deal(values: Matrix, files: dict[Path, slice]) -> None:
    first_spot = 0
    for block in values.map(sparse.csc_array):
        for file, genes in files.items():
            band = block[:, genes].tocoo()
            entries = np.rec.fromarrays([band.row + first_spot, band.col, band.data], ENTRY)
            try:
                with file.open("ab") as stream:
                    stream.write(entries.data)
            except OSError as error:
                raise InputError(
                    f"Testing genes needs {values.n_values * ENTRY.itemsize / 1e9:.0f} GB in "
                    f"{gettempdir()} ({error.strerror}). Set TMPDIR to a larger disk."
                ) from error
        first_spot += block.shape[0]


def _band(file: Path, shape: tuple[int, int]) -> sparse.csc_array:
    entries = np.fromfile(file, ENTRY)
    return sparse.csc_array((entries["value"], (entries["spot"], entries["gene"])), shape)
