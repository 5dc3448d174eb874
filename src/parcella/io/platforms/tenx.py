"""The feature-barcode matrices of 10x Genomics, in HDF5 and Matrix Market form."""

import csv
import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa

from parcella.adapters.allowance import allowance
from parcella.adapters.row_readers import from_file
from parcella.adapters.stored_rows import csr_rows
from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.io.assemble import Counts
from parcella.io.files import HDF5_COMPLAINTS, ends_in, open_text, plain_name, reading, seekable
from parcella.io.limits import check_size
from parcella.io.platforms.matrix_market import mtx_shape, read_mtx
from parcella.io.section_files import SectionFiles
from parcella.io.stores.hdf5 import check_claims

MATRIX_FILE = r"(\.h5|[/_.]matrix\.mtx)"
#: What a value takes while the controls are cut from the matrix.
READING_BYTES = 16


def is_matrix(path: Path) -> bool:
    return ends_in(path, ".h5", ".mtx")


def read_matrix(path: Path) -> Counts:
    return _read_mtx(path) if ends_in(path, ".mtx") else _read_hdf5(path)


def _read_hdf5(path: Path) -> Counts:
    with reading(path, *HDF5_COMPLAINTS), h5py.File(source := seekable(path)) as file:
        if "matrix/features" not in file or not isinstance(file.get("matrix/data"), h5py.Dataset):
            raise InputError(f"{path}: it is not a feature-barcode matrix.")
        matrix, features = file["matrix"], file["matrix/features"]
        n_genes, n_spots = map(int, matrix["shape"][:2])
        check_size(path, n_spots, n_genes, matrix["data"].size)
        with reading(path, TypeError):  # h5py's error for a damaged description of a type
            check_claims(path, file)
        _check_names(path, (n_genes, n_spots), len(features["name"]), len(matrix["barcodes"]))
        if len(matrix["indptr"]) != n_spots + 1:
            raise InputError(f"{path}: it is damaged: its barcodes do not fit its counts.")
        values: Sparse | Matrix
        if allowance().fits(nnz := matrix["data"].size, READING_BYTES) or source != path:
            allowance().take(nnz)
            with reading(path, ValueError):  # columns of genes × spots are rows of spots × genes
                values = csr_rows(matrix, slice(None), n_genes, np.float32)
        else:
            values = from_file(matrix, (n_spots, n_genes), f"The matrix of {path}")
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
    return Counts(path, read_mtx(path, spots_in_rows=False), spots, genes)


def _check_names(path: Path, shape: tuple[int, int], n_genes: int, n_spots: int) -> None:
    if shape != (n_genes, n_spots):
        raise InputError(
            f"{path}: its header says {shape[0]:,} features × {shape[1]:,} barcodes, "
            f"but {n_genes:,} features and {n_spots:,} barcodes are listed."
        )
