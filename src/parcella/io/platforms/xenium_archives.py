"""Xenium's archives: the matrix as `.tar.gz`, and the `.zarr.zip` files of Xenium Explorer."""

import re
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from parcella.adapters.regrouping import from_columns
from parcella.core.errors import InputError
from parcella.io.assemble import Counts, Positions
from parcella.io.files import ends_in, naming, reading
from parcella.io.limits import check_claim, check_size
from parcella.io.platforms import tenx

MEMBER = re.compile(r"(?:^|/)((?:matrix\.mtx|barcodes\.tsv|features\.tsv)(?:\.gz)?)$")


def read_matrix(path: Path) -> Counts:
    return _read_tar(path) if ends_in(path, ".tar") else _read_zarr(path)


def read_cells(path: Path) -> Positions:
    with _opened(path) as root:
        ids, summary = _whole(path, root["cell_id"]), root["cell_summary"]
        table = pd.DataFrame(_whole(path, summary), columns=summary.attrs["column_names"])
        centroids = np.column_stack([table.pop(f"cell_centroid_{axis}") for axis in "xy"])
    return Positions(path, _cell_ids(ids), centroids, table)


def _read_tar(path: Path) -> Counts:
    """The three files are unpacked under names of our own, never under the archive's paths."""
    with TemporaryDirectory() as folder:
        with reading(path, tarfile.TarError), tarfile.open(path) as archive:
            for member in archive:
                name = member.isfile() and MEMBER.search(member.name)
                if name and (packed := archive.extractfile(member)):
                    check_claim(path, member.size)
                    with Path(folder, name[1]).open("wb") as file:
                        shutil.copyfileobj(packed, file)
        if (matrix := next(Path(folder).glob("matrix.mtx*"), None)) is None:
            raise InputError(f"{path}: there is no matrix.mtx in it.")
        with naming(path):
            return replace(tenx.read_matrix(matrix), path=path)


def _read_zarr(path: Path) -> Counts:
    with _opened(path) as root:
        group = root["cell_features"]
        names, gene_ids, kinds = (group.attrs[f"feature_{key}"] for key in ("keys", "ids", "types"))
        check_size(path, group["cell_id"].shape[0], len(names), group["data"].shape[0])
        ids, starts = _whole(path, group["cell_id"]), _whole(path, group["indptr"])
        check_claim(path, group["data"].nbytes)
        with reading(path, ValueError):
            if len(starts) != len(names) + 1:
                raise ValueError("the features do not fit the counts")
            values = from_columns(group["data"], group["indices"], starts, len(ids))
    types = pd.Categorical(["Gene Expression" if kind == "gene" else kind for kind in kinds])
    genes = pd.DataFrame({"gene_ids": gene_ids, "feature_types": types}, index=names)
    return Counts(path, values, _cell_ids(ids), genes)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import zarr

    # A missing part is a KeyError, and a chunk that cannot be unpacked a RuntimeError.
    with reading(path, KeyError, RuntimeError):
        store = zarr.storage.ZipStore(path, mode="r")
        with reading(path, ValueError):
            root = zarr.open_group(store, mode="r")
        with closing(store):  # a store that failed to open cannot be closed
            yield root


def _whole(path: Path, array: Any) -> np.ndarray:
    check_claim(path, array.nbytes)
    return array[:]


def _cell_ids(packed: np.ndarray) -> pa.Array:
    """The pair (992, 1) is "aaaaadoa-1": eight hexadecimal digits, written a to p."""
    if packed.ndim == 1:  # the first release numbered its cells
        return pa.array(packed).cast(pa.string())
    letters = str.maketrans("0123456789abcdef", "abcdefghijklmnop")
    return pa.array([f"{cell:08x}".translate(letters) + f"-{run}" for cell, run in packed.tolist()])
