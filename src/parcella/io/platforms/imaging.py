"""The imaging platforms: Xenium, MERSCOPE and CosMx."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.core.errors import InputError
from parcella.io.assemble import Counts, Positions, assemble, entry_of
from parcella.io.files import TABLE_SUFFIX, open_text, read_json, reading
from parcella.io.platforms import tenx
from parcella.io.section_files import SectionFiles
from parcella.io.tables import text
from parcella.io.tables.columns import Columns, read_columns
from parcella.io.tables.count_table import read_count_table

XENIUM_COUNTS = rf"cell_feature_matrix{tenx.MATRIX_FILE}"
MERSCOPE_COUNTS = rf"cell_by_gene[^/]*{TABLE_SUFFIX}"
COSMX_COUNTS = rf"exprmat(_file)?{TABLE_SUFFIX}"
CELLS_IN_MICRONS = {"microns_per_pixel": 1.0, "spot_diameter_fullres": 10.0}
XENIUM_PIXEL_MICRONS = 0.2125


def read_xenium(sample: SectionFiles) -> AnnData:
    counts_file = sample.need("cell_feature_matrix.h5", r"cell_feature_matrix\.h5", XENIUM_COUNTS)
    table = _cells(
        sample, "cells.parquet", [r"cells\.parquet", rf"cells{TABLE_SUFFIX}"], "{}_centroid"
    )
    positions = _positions(table, table.text("cell_id"), "{}_centroid", "cell_id")
    adata = assemble(tenx.read_matrix(counts_file), positions, "Xenium", **CELLS_IN_MICRONS)
    manifest = sample.find(r"experiment\.xenium")
    pixel = (read_json(manifest) if manifest else {}).get("pixel_size", XENIUM_PIXEL_MICRONS)
    entry_of(adata)["metadata"]["to_pixels"] = np.eye(2, 3) / pixel
    return adata


def read_merscope(sample: SectionFiles) -> AnnData:
    path = sample.need("cell_by_gene.csv", MERSCOPE_COUNTS)
    table = _cells(sample, "cell_metadata.csv", [rf"cell_metadata[^/]*{TABLE_SUFFIX}"], "center_{}")
    id_column = table.name("EntityID") or next(iter(table.columns))
    positions = _positions(table, table.text(id_column), "center_{}", id_column)
    counts = read_count_table(path)
    (ids,), genes = counts.labels.values(), pd.DataFrame(index=counts.columns)
    adata = assemble(
        Counts(path, counts.values, ids, genes), positions, "MERSCOPE", **CELLS_IN_MICRONS
    )
    if transform := sample.find(r"micron_to_mosaic_pixel_transform\.csv"):
        with reading(transform, ValueError), open_text(transform) as file:
            entry_of(adata)["metadata"]["to_pixels"] = np.loadtxt(file).reshape(3, 3)[:2]
    return adata


def read_cosmx(sample: SectionFiles) -> AnnData:
    """A cell is known by its field of view and its number there; number 0 is the background."""
    path = sample.need("exprMat_file.csv", COSMX_COUNTS)
    pattern = rf"metadata(_file)?{TABLE_SUFFIX}"
    table = _cells(sample, "metadata_file.csv", [pattern], "Center{}_global_px")
    ids = _cosmx_ids(table.text("fov"), table.text("cell_ID"))
    positions = _positions(table, ids, "Center{}_global_px")
    counts = read_count_table(path, label_keys=("fov", "cellid", "cell"))
    if not {"fov", "cellid"} <= set(counts.labels):
        raise InputError(f"{path}: there is no header with fov and cell_ID.")
    is_cell = pc.not_equal(counts.labels["cellid"], "0").to_numpy(zero_copy_only=False)
    ids = _cosmx_ids(counts.labels["fov"], counts.labels["cellid"]).filter(is_cell)
    values = counts.values if is_cell.all() else counts.values[is_cell]
    # The pixel size differs between instruments, and these files do not give it.
    area = table.numbers("Area") if table.name("Area") else None
    scales = {} if area is None else {"spot_diameter_fullres": 2 * np.sqrt(np.median(area) / np.pi)}
    genes = pd.DataFrame(index=counts.columns)
    adata = assemble(Counts(path, values, ids, genes), positions, "CosMx", **scales)
    entry_of(adata)["metadata"]["left_out"]["rows of background"] = int((~is_cell).sum())
    return adata


def _cosmx_ids(fields: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(cells, fields, "_")  # as squidpy names them


def _cells(sample: SectionFiles, name: str, patterns: list[str], axis_column: str) -> Columns:
    x, y = map(axis_column.format, "xy")
    path = sample.need(f"{name}, the table of positions,", *patterns)
    return read_columns(path, lambda keys: {text.key(x), text.key(y)} <= keys, f"{x} and {y}")


def _positions(table: Columns, ids: pa.Array, axis_column: str, *used: str) -> Positions:
    axes = [axis_column.format(axis) for axis in "xy"]
    coordinates = np.column_stack([table.numbers(axis) for axis in axes])
    return Positions(table.path, ids, coordinates, table.others(*axes, *used))
