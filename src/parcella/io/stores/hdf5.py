"""A check of HDF5 files."""

from pathlib import Path

import h5py

from parcella.io.limits import check_claim


def check_claims(path: Path, file: h5py.File) -> None:
    """Refuse a file whose datasets are declared far larger than what it stores."""
    sizes = []
    file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    check_claim(path, sum(sizes))
