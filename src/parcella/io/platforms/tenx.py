"""The feature-barcode matrices of 10x Genomics, in HDF5 and Matrix Market form."""

import csv
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.io.assemble import Counts, checked_rows
from parcella.io.files import HDF5_COMPLAINTS, ends_in, open_text, plain_name, reading, seekable
from parcella.io.limits import check_claim, check_size
from parcella.io.section_files import SectionFiles
from parcella.io.stores.hdf5 import check_claims, read_dataset

MATRIX_FILE = r"(\.h5|[/_.]matrix\.mtx)"


def is_matrix(path: Path) -> bool:
    return ends_in(path, ".h5", ".mtx")


def read_matrix(path: Path) -> Counts:
    return _read_mtx(path) if ends_in(path, ".mtx") else _read_hdf5(path)


def _read_hdf5(path: Path) -> Counts:
    with reading(path, *HDF5_COMPLAINTS), h5py.File(seekable(path)) as file:
        if "matrix/features" not in file or not isinstance(file.get("matrix/data"), h5py.Dataset):
            raise InputError(f"{path}: it is not a feature-barcode matrix.")
        matrix, features = file["matrix"], file["matrix/features"]
        n_genes, n_spots = map(int, matrix["shape"][:2])
        check_size(path, n_spots, n_genes, matrix["data"].size)
        with reading(path, TypeError):  # h5py's error for a damaged description of a type
            check_claims(path, file)
        _check_names(path, (n_genes, n_spots), len(features["name"]), len(matrix["barcodes"]))
        index_type = sparse.get_index_dtype(maxval=matrix["data"].size)
        # Columns of genes × spots are rows of spots × genes.
        data = read_dataset(matrix["data"], np.float32)
        indices, starts = (read_dataset(matrix[name], index_type) for name in ("indices", "indptr"))
        values = checked_rows(path, data, indices, starts, (n_spots, n_genes))
        genes = pd.DataFrame(
            {
                "gene_ids": _text(features["id"]).to_pylist(),
                "feature_types": pd.Categorical(_text(features["feature_type"]).to_pylist()),
            },
            index=_text(features["name"]).to_pylist(),
        )
        return Counts(path, values, _text(matrix["barcodes"]), genes)


def _text(dataset: h5py.Dataset) -> pa.Array:
    # Arrow cuts a long array of fixed-width text into chunks.
    return pa.table({"text": dataset[()]})["text"].combine_chunks().cast(pa.string())


def _read_mtx(path: Path) -> Counts:
    n_genes, n_spots = mtx_shape(path)
    prefix = re.sub(r"matrix\.mtx$", "", plain_name(path.name))
    prefix = re.sub(r"[a-z]*\.mtx$", "", prefix)  # Curio and the portals name it otherwise
    beside = SectionFiles.of(path.parent)
    spots_file, genes_file = (
        beside.need(f"{prefix}{kinds[0]}.tsv", *(rf"^{re.escape(prefix)}{k}\.tsv" for k in kinds))
        for kinds in (["barcodes"], ["features", "genes"])
    )
    with reading(spots_file), open_text(spots_file) as file:
        spots = pa.array(file.read().split(), pa.string())
    with (
        reading(genes_file, pd.errors.ParserError, pd.errors.EmptyDataError),
        open_text(genes_file) as file,
    ):
        table = pd.read_csv(
            file, sep="\t", header=None, dtype=str, na_filter=False, quoting=csv.QUOTE_NONE
        )
    _check_names(path, (n_genes, n_spots), len(table), len(spots))
    genes = pd.DataFrame({"gene_ids": table[0].to_numpy()}, index=list(table.get(1, table[0])))
    if 2 in table:
        genes["feature_types"] = pd.Categorical(table[2])
    return Counts(path, _by_column(mtx_values(path)), spots, genes)


def _by_column(entries: sparse.coo_array) -> Sparse:
    """The transpose. Space Ranger lists the entries spot by spot, so they need no sorting."""
    genes, spots = entries.coords
    if (spots[1:] < spots[:-1]).any():
        return sparse.csr_array(entries.T)
    starts = np.searchsorted(spots, np.arange(entries.shape[1] + 1, dtype=spots.dtype))
    starts = starts.astype(sparse.get_index_dtype(maxval=len(spots)))
    values = sparse.csr_array((entries.data.astype(np.float32), genes, starts), entries.shape[::-1])
    values.sum_duplicates()
    return values


def mtx_shape(path: Path) -> tuple[int, int]:
    """From the header, which is checked against the limits."""
    from scipy.io import mminfo

    with reading(path, ValueError, OverflowError):
        rows, columns, n_values = mminfo(path)[:3]
    check_size(path, max(rows, columns), min(rows, columns), n_values)
    check_claim(path, 16 * n_values)
    return rows, columns


def mtx_values(path: Path) -> sparse.coo_array:
    from scipy.io import mmread

    with reading(path, ValueError, OverflowError):
        return mmread(path, spmatrix=False)


def _check_names(path: Path, shape: tuple[int, int], n_genes: int, n_spots: int) -> None:
    if shape != (n_genes, n_spots):
        raise InputError(
            f"{path}: its header says {shape[0]:,} features × {shape[1]:,} barcodes, "
            f"but {n_genes:,} features and {n_spots:,} barcodes are listed."
        )
