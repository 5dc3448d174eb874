"""AnnData in `.h5ad` and `.zarr`, and SpatialData stores."""

import math
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import anndata
import h5py
import numpy as np
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.schema import ORIGINAL_ID, SECTION_KEY
from parcella.adapters.spatial_data import choose_table, has_own_coordinates, spatial_table
from parcella.adapters.variables import indexed
from parcella.core.errors import InputError
from parcella.io.assemble import with_unique_names
from parcella.io.files import HDF5_COMPLAINTS, naming, reading, seekable
from parcella.io.limits import check_size
from parcella.io.stores.hdf5 import check_claims
from parcella.io.stores.streaming import Opener, inflated, open_store
from parcella.io.tables import text
from parcella.io.tables.column_names import axes_among

# Files from before anndata 0.8 lack this attribute, and can only be read whole.
DESCRIBED = "encoding-type"
# anndata has no public class for its errors, so this is named around its own calls alone.
ANNDATA_COMPLAINT = Exception


def is_zarr(folder: Path) -> bool:
    return (folder / "zarr.json").exists() or (folder / ".zgroup").exists()


def read_store(
    path: Path, table_key: str | None, spatial_key: str, opener: Opener | None = None
) -> AnnData:
    """The data as stored, but with unique names and its coordinates in `obsm["spatial"]`.

    With an `opener`, the matrices stay on disk.
    """
    # Repeated names are mended here, and the warnings of old files are not the user's to act on.
    with (
        anndata.settings.override(check_uniqueness=False),
        warnings.catch_warnings(action="ignore"),
    ):
        adata = _read_zarr(path, table_key, opener) if path.is_dir() else _read_h5ad(path, opener)
    adata.var = with_unique_names(indexed(adata.var))
    return with_coordinates(path, with_unique_ids(adata), spatial_key)


def with_unique_ids(adata: AnnData) -> AnnData:
    if not adata.obs_names.is_unique:
        adata.obs[ORIGINAL_ID] = adata.obs_names
        adata.obs_names_make_unique()
    return adata


def with_coordinates(path: Path, adata: AnnData, spatial_key: str) -> AnnData:
    """With `obsm["spatial"]` taken from `spatial_key`, or else from x and y columns of `obs`.

    An empty `spatial_key` is for data that needs no coordinates, such as a reference.
    """
    if not spatial_key:
        return adata
    columns = {text.key(str(name)): name for name in adata.obs}
    axes = [columns[key] for key in axes_among(columns)]
    if spatial_key in adata.obsm:
        adata.obsm["spatial"] = np.asarray(adata.obsm[spatial_key])
    elif spatial_key == "spatial" and axes:
        adata.obsm["spatial"] = adata.obs[axes].to_numpy()
    else:
        raise InputError(
            f"{path}: the coordinates are missing: obs has no x and y, and there is no "
            f"{spatial_key!r} in obsm, which has {list(adata.obsm)}."
        )
    if adata.obsm["spatial"].dtype.kind not in "iuf":  # some readers leave them as text
        with naming(path):
            adata.obsm["spatial"] = inputs.coordinates(adata)
    return adata


def _read_h5ad(path: Path, opener: Opener | None) -> AnnData:
    with reading(path, *HDF5_COMPLAINTS), h5py.File(source := seekable(path)) as file:
        _check_matrix(path, file)
        check_claims(path, file)
        streams = source == path and DESCRIBED in file.attrs
        if streams and opener is None and isinstance(matrix := file.get("X"), h5py.Group):
            with reading(path, ANNDATA_COMPLAINT):
                if matrix["data"].compression:
                    return open_store(file, inflated)
    with reading(path, ANNDATA_COMPLAINT):
        if opener is None or not streams:
            return anndata.read_h5ad(source)
        return open_store(h5py.File(path.resolve()), opener)


def _read_zarr(path: Path, table_key: str | None, opener: Opener | None) -> AnnData:
    import zarr

    with reading(path, KeyError, ValueError):
        root = zarr.open_group(path.resolve(), mode="r")
        if is_table := "obs" in root:
            _check_matrix(path, root)
    if is_table:
        streams = DESCRIBED in root.attrs
        with reading(path, ANNDATA_COMPLAINT):
            return open_store(root, opener) if opener and streams else anndata.read_zarr(root)
    with naming(path):
        table_key = choose_table([e.name for e in path.glob("tables/*") if e.is_dir()], table_key)
    table = _read_zarr(path / "tables" / table_key, None, opener)
    if has_own_coordinates(table):
        return table
    if find_spec("spatialdata") is None:
        raise InputError(f"{path}: placing this table's rows needs `pip install spatialdata`.")
    import spatialdata

    with reading(path, KeyError, ValueError):
        sdata = spatialdata.read_zarr(path)
    with naming(path):
        table, coordinates, region_key = spatial_table(sdata, table_key)
    table.obsm["spatial"] = coordinates
    if region_key:
        table.obs[SECTION_KEY] = table.obs[region_key]
    return table


def _check_matrix(path: Path, root: Any) -> None:
    if "obs" not in root:
        raise InputError(f"{path}: it is not an AnnData file.")
    if "X" in root:
        matrix = root["X"]
        is_dense = hasattr(matrix, "shape")
        shape = matrix.shape if is_dense else matrix.attrs.get("shape", (0, 0))
        values = math.prod(shape if is_dense else matrix["data"].shape)
        check_size(path, int(shape[0]), int(shape[1]), values)
