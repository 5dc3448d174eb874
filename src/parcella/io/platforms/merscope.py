"""MERSCOPE: the folder of one region."""

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.io.assemble import Counts, assemble, entry_of
from parcella.io.files import TABLE_SUFFIX, open_text, reading
from parcella.io.platforms.signature import CELLS_IN_MICRONS, Platform, read_cells
from parcella.io.section_files import SectionFiles
from parcella.io.tables.coordinates import positions_of
from parcella.io.tables.count_table import read_count_table

COUNTS = rf"cell_by_gene[^/]*{TABLE_SUFFIX}"
CELLS = rf"cell_metadata[^/]*{TABLE_SUFFIX}"
AXES = ["center_x", "center_y"]


def read_merscope(sample: SectionFiles) -> AnnData:
    path = sample.need("cell_by_gene.csv", COUNTS)
    table = read_cells(sample.need("cell_metadata.csv, the table of positions,", CELLS), AXES)
    id_column = table.name("EntityID") or next(iter(table.columns))
    positions = positions_of(table, table.text(id_column), id_column, axes=AXES)
    counts = read_count_table(path, may_stream=True)
    ids, genes = counts.rows, pd.DataFrame(index=counts.columns)
    adata = assemble(
        Counts(path, counts.values, ids, genes), positions, "MERSCOPE", **CELLS_IN_MICRONS
    )
    if transform := sample.find(r"micron_to_mosaic_pixel_transform\.csv"):
        with reading(transform, ValueError), open_text(transform) as file:
            matrix = np.loadtxt(file).reshape(3, 3)
        entry_of(adata)["metadata"]["to_pixels"] = matrix[:2]
    return adata


PLATFORM = Platform(COUNTS, CELLS, read_merscope)
