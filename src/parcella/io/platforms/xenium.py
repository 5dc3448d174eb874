"""Xenium: the instrument's folder, and the flat files that GEO has of it."""

import numpy as np
from anndata import AnnData

from parcella.io.assemble import assemble, entry_of
from parcella.io.files import TABLE_SUFFIX, ends_in, read_json
from parcella.io.image_alignment import XENIUM_PIXEL_MICRONS
from parcella.io.platforms import tenx, xenium_archives
from parcella.io.platforms.signature import CELLS_IN_MICRONS, Platform, read_cells, with_columns
from parcella.io.section_files import SectionFiles
from parcella.io.tables.coordinates import positions_of

# The quicker to read comes first.
MATRICES = [
    rf"cell_feature_matrix{end}" for end in (r"\.h5", tenx.MATRIX_FILE, r"\.tar", r"\.zarr\.zip")
]
FLAT_MATRIX = r"matrix\.mtx"
CELLS = [rf"(?<![a-z])cells{end}" for end in (r"\.parquet", TABLE_SUFFIX, r"\.zarr\.zip")]
AXES = ["x_centroid", "y_centroid"]


def read_xenium(sample: SectionFiles) -> AnnData:
    matrix = sample.need("cell_feature_matrix.h5", *MATRICES, FLAT_MATRIX)
    cells = sample.need("cells.parquet, the table of positions,", *CELLS)
    if ends_in(cells, ".zip"):
        positions = xenium_archives.read_cells(cells)
    else:
        table = read_cells(cells, AXES)
        positions = positions_of(table, table.text("cell_id"), "cell_id", axes=AXES)
    read = tenx.read_matrix if tenx.is_matrix(matrix) else xenium_archives.read_matrix
    adata = assemble(read(matrix), positions, "Xenium", **CELLS_IN_MICRONS)
    manifest = sample.find(r"experiment\.xenium")
    pixel = (read_json(manifest) if manifest else {}).get("pixel_size", XENIUM_PIXEL_MICRONS)
    entry_of(adata)["metadata"]["to_pixels"] = np.eye(2, 3) / pixel
    return adata


PLATFORM = Platform("|".join(MATRICES), "|".join(CELLS), read_xenium)
FLAT = Platform(
    FLAT_MATRIX, "|".join(CELLS), read_xenium, with_columns("cell_id", *AXES), is_distinct=False
)
