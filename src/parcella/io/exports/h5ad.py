"""Write an AnnData whose counts may be larger than memory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
from anndata import AnnData
from anndata.io import sparse_dataset, write_elem
from pandas.api.types import is_string_dtype
from scipy import sparse

from parcella.adapters.inputs import layer_names
from parcella.adapters.matrices import as_matrix, is_on_disk, rows_of
from parcella.adapters.schema import ORIGINAL_ID
from parcella.adapters.variables import indexed
from parcella.core.arrays import blocks
from parcella.core.progress import step
from parcella.io.exports.writing import whole_file

COPIED_VALUES = 1 << 23
CHUNK_VALUES = 1 << 16

#: A matrix on disk, its place in the new file, and how many of its rows to copy at a time.
Waiting = tuple[Any, str, int]


def write_h5ad(adata: AnnData, path: str | Path) -> None:
    """Write an `.h5ad` whole or not at all. Counts on disk are copied a block at a time.

    Parameters
    ----------
    adata
        Any AnnData. Its counts may be in memory or streamed from files.
    path
        The file to write. A file of that name is replaced only once the new one is complete.

    Returns
    -------
    Nothing. `anndata.read_h5ad` and `parcella.read` open the file.

    Examples
    --------
    >>> adata = parcella.read("atlas.h5ad", stream=True)
    >>> parcella.find_domains(adata)
    >>> parcella.io.write_h5ad(adata, "result.h5ad")
    """
    with step(f"Writing {Path(path).name}"), whole_file(path) as draft:
        copy_counts(begin_h5ad(adata, draft), draft)


def begin_h5ad(adata: AnnData, path: Path) -> list[Waiting]:
    """Write all but the values of the matrices on disk, which are left to `copy_counts`."""
    matrices = {("/layers", name): adata.layers[name] for name in layer_names(adata)}
    matrices["/", "X"] = adata.X
    parts = {part: getattr(adata, part) for part in ("varm", "varp", "uns")}
    AnnData(**_plain_text(parts | {"var": _savable(adata.var)})).write_h5ad(path)
    waiting = []
    with h5py.File(path, "r+") as file:
        _write_by_spot(adata, file)
        if adata.raw is not None:
            write_elem(
                file, "raw", _plain_text({"var": _savable(adata.raw.var), "varm": adata.raw.varm})
            )
            file["raw"].attrs["encoding-type"] = "raw"
            matrices["/raw", "X"] = adata.raw.X
        for (group, name), matrix in matrices.items():
            if is_on_disk(matrix):
                waiting.append(_make_room(matrix, file.require_group(group), name))
            elif matrix is not None:
                write_elem(file.require_group(group), name, matrix)
    return waiting


def copy_counts(waiting: list[Waiting], path: Path) -> None:
    """Finish what `begin_h5ad` began. Unlike that, this is safe beside another thread's work."""
    with h5py.File(path, "r+") as file:
        for stored, place, n_rows in waiting:
            for block in blocks(stored.shape[0], n_rows):
                if isinstance(target := file[place], h5py.Group):
                    sparse_dataset(target).append(rows_of(stored, block).tocsr())
                else:
                    target[block] = rows_of(stored, block)


def _write_by_spot(adata: AnnData, file: h5py.File) -> None:
    _write_table(file, "obs", _savable(adata.obs))
    write_elem(file, "obsp", dict(adata.obsp))
    for name, values in adata.obsm.items():
        if isinstance(values, pd.DataFrame):  # HDF5 takes the slash of "T/NK cells" for a group
            table = values.rename(columns=lambda each: str(each).replace("/", "_"))
            _write_table(file["obsm"], name, table)
        else:
            write_elem(file["obsm"], name, values)


def _write_table(group: h5py.Group, name: str, table: pd.DataFrame) -> None:
    """The ids go in by blocks. anndata would copy them all, and sort those that repeat."""
    ids, rest = {table.index.name or "_index": table.index}, table.copy(deep=False)
    rest.index = pd.RangeIndex(len(table), name=table.index.name)
    if ORIGINAL_ID in table and is_string_dtype(given := table[ORIGINAL_ID]) and not given.hasnans:
        ids[ORIGINAL_ID], rest[ORIGINAL_ID] = given.array, False
    AnnData().strings_to_categoricals(rest)
    write_elem(group, name, _plain_text(rest))
    for column, values in ids.items():
        del group[name][column]
        text = group[name].create_dataset(column, len(table), h5py.string_dtype())
        text.attrs.update({"encoding-type": "string-array", "encoding-version": "0.2.0"})
        for block in blocks(len(table), CHUNK_VALUES):
            text[block] = pd.Index(values[block]).astype(str).to_numpy(object, na_value="nan")


def _savable(table: pd.DataFrame) -> pd.DataFrame:
    """anndata refuses an index that has the name of a column."""
    table = indexed(table).copy(deep=False)
    table.index = table.index.rename(None) if table.index.name in table else table.index
    return table


def _plain_text(value: Any) -> Any:
    """pandas' own text would be stored as "nullable", on which colleagues' older readers fail."""
    if isinstance(value, Mapping):
        return {key: _plain_text(each) for key, each in value.items()}
    if not isinstance(value, pd.DataFrame):
        return value
    whole = value.select_dtypes(pd.StringDtype).dropna(axis=1)
    value = value.astype(dict.fromkeys(whole, object))
    is_text = isinstance(value.index.dtype, pd.StringDtype) and not value.index.hasnans
    return value.set_axis(value.index.astype(object)) if is_text else value


def _make_room(stored: Any, group: h5py.Group, name: str) -> Waiting:
    start, per_spot = rows_of(stored, slice(1)), stored.shape[1]
    if sparse.issparse(start):
        growing = {"indptr_dtype": "int64", "chunks": (CHUNK_VALUES,)}
        write_elem(group, name, start.tocsr()[:0], dataset_kwargs=growing)
        per_spot = as_matrix(stored, name).n_values / stored.shape[0]
    else:
        array = group.create_dataset(name, stored.shape, start.dtype)
        array.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    return stored, group[name].name, int(COPIED_VALUES / max(per_spot, 1)) + 1
