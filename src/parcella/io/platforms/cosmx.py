"""CosMx: the flat files that AtoMx exports."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.core.errors import InputError
from parcella.io.assemble import Counts, assemble, entry_of
from parcella.io.files import TABLE_SUFFIX
from parcella.io.platforms.signature import Platform, read_cells
from parcella.io.section_files import SectionFiles
from parcella.io.tables.columns import Columns
from parcella.io.tables.coordinates import positions_of
from parcella.io.tables.count_table import read_count_table

COUNTS = rf"exprmat(_file)?{TABLE_SUFFIX}"
CELLS = rf"metadata(_file)?{TABLE_SUFFIX}"
AXES = ["CenterX_global_px", "CenterY_global_px"]


def read_cosmx(sample: SectionFiles) -> AnnData:
    """A cell is known by its field of view and its number there; number 0 is the background."""
    path = sample.need("exprMat_file.csv", COUNTS)
    table = read_cells(sample.need("metadata_file.csv, the table of positions,", CELLS), AXES)
    positions = positions_of(table, _ids(table.text("fov"), table.text("cell_ID")), axes=AXES)
    counts = read_count_table(path, label_keys=("fov", "cellid", "cell"), may_stream=True)
    if not {"fov", "cellid"} <= set(counts.labels):
        raise InputError(f"{path}: there is no header with fov and cell_ID.")
    is_cell = pc.not_equal(counts.labels["cellid"], "0").to_numpy(zero_copy_only=False)
    ids = _ids(counts.labels["fov"], counts.labels["cellid"]).filter(is_cell)
    values = counts.values if is_cell.all() else counts.values[is_cell]
    genes = pd.DataFrame(index=counts.columns)
    adata = assemble(Counts(path, values, ids, genes), positions, "CosMx", **_scales(table))
    metadata = entry_of(adata)["metadata"]
    metadata["left_out"]["rows of background"] = int((~is_cell).sum())
    metadata["y_up"] = True  # the global frame is the stage's, not an image's
    return adata


def _ids(fields: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(cells, fields, "_")  # as squidpy names them


def _scales(table: Columns) -> dict[str, float]:
    """The pixel size differs between instruments. Newer exports give each area in both units."""
    if not table.name("Area"):
        return {}
    pixels = table.numbers("Area")
    scales = {"spot_diameter_fullres": 2 * np.sqrt(np.median(pixels) / np.pi)}
    if table.name("Area.um2") and pixels.sum() > 0:
        scales["microns_per_pixel"] = np.sqrt(table.numbers("Area.um2").sum() / pixels.sum())
    return scales


PLATFORM = Platform(COUNTS, CELLS, read_cosmx)
