"""One table with a row for each cell, holding its markers and its centroid: QuPath, MCMICRO."""

from dataclasses import replace
from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.adapters.schema import ORIGINAL_ID
from parcella.core.arrays import Mask
from parcella.core.errors import InputError
from parcella.io.assemble import Counts, as_sections, assemble, state
from parcella.io.tables.column_names import ID_COLUMNS, has_axes
from parcella.io.tables.columns import Columns
from parcella.io.tables.coordinates import positions_of, scale_of
from parcella.io.tables.headed import read_columns
from parcella.io.tables.marker_columns import read_markers

#: Each value of these has coordinates of its own.
IMAGE_COLUMNS = ["section", "image", "image_id", "image_name", "image_number", "file_name"]
IMAGE_COLUMNS += ["slide", "slide_id", "sample", "sample_id", "sample_name"]
#: These may also name parts of one image. Parts that were segmented apart repeat their ids.
REGION_COLUMNS = ["region", "region_id", "roi", "roi_id", "core", "tma_core"]
FIELD_COLUMNS = ["fov", "field", "tile"]


def read_cell_table(path: Path) -> AnnData:
    """A table of several images gives a section for each."""
    table = read_columns(path, has_axes, "coordinates, such as x and y")
    parting = _parting(table, IMAGE_COLUMNS, [])
    id_column, ids = _ids(table, parting)
    if _repeat(ids, table, parting):
        parting += _parting(table, REGION_COLUMNS, parting)
    names = ids
    if _repeat(ids, table, []):
        names = _joined(table, parting + _parting(table, FIELD_COLUMNS, parting), ids)
    counts, others = read_markers(table, names)
    sections = _joined(table, parting).to_pandas().set_axis(names.to_pandas()) if parting else None
    measured = _measured(counts, sections)
    positions = positions_of(others, names, id_column)
    if names is not ids:
        positions.others[ORIGINAL_ID] = ids.to_pandas()
    if not measured.all():
        counts = replace(counts, values=counts.values[measured], spots=names.filter(measured))
    adata = assemble(counts, positions, "cell table", **scale_of(table))
    markers = shorten(", ".join(adata.var_names), 300, placeholder=" …")
    state(adata, f"{path.name}: {adata.n_vars} columns are taken for markers: {markers}.")
    if not measured.all():
        state(adata, f"{path.name}: {(~measured).sum():,} cells lack a marker and are left out.")
    if sections is not None:
        as_sections(adata, sections[adata.obs_names])
        state(adata, f"{path.name}: each {' and '.join(map(repr, parting))} is a section.")
    return adata


def _ids(table: Columns, images: list[str]) -> tuple[str, pa.Array]:
    """The column that names the cells. Without one, the rows are numbered."""
    first = next(iter(table.columns))
    known = [name for name in map(table.name, [*ID_COLUMNS, "label"]) if name is not None]
    for name in known + ([] if first and table.is_numeric(first) else [first]):
        # QuPath's "Name" is a cell's class.
        if name not in images and 2 * _groups(table, [*images, name, *_areas(table)]) > len(table):
            return name, table.text(name)
    return "", pa.array(np.arange(1, len(table) + 1)).cast(pa.string())


def _areas(table: Columns) -> list[str]:
    return [name for name in map(table.name, REGION_COLUMNS + FIELD_COLUMNS) if name]


def _parting(table: Columns, candidates: list[str], chosen: list[str]) -> list[str]:
    """The fewest of the candidates that part the rows further than the chosen columns do."""
    sizes = {name: _groups(table, [name]) for name in map(table.name, candidates) if name}
    parting: list[str] = []
    for name in sorted(sizes, key=lambda name: -sizes[name]):
        before = _groups(table, chosen + parting)
        if before < _groups(table, [*chosen, *parting, name]) <= len(table) / 2:
            parting.append(name)
    return parting


def _joined(table: Columns, names: list[str], *first: pa.Array) -> pa.Array:
    parts = [table.text(name).fill_null("") for name in names]
    return pc.binary_join_element_wise(*first, *parts, "_")


def _groups(table: Columns, names: list[str]) -> int:
    return len(pc.unique(_joined(table, names))) if names else 1


def _repeat(ids: pa.Array, table: Columns, within: list[str]) -> bool:
    return len(pc.unique(_joined(table, within, ids))) < len(ids)


def _measured(counts: Counts, sections: pd.Series | None) -> Mask:
    """The cells that have every marker. A marker that most cells lack is an error."""
    measured = np.isfinite(counts.values.sum(axis=1))
    groups = np.zeros(len(measured)) if sections is None else sections.to_numpy()
    shares = pd.Series(measured).groupby(groups).transform("mean").to_numpy()
    if (lacking := np.flatnonzero((shares < 0.5) & ~measured)).size:
        gaps = np.isnan(counts.values[lacking[:1]].toarray()[0])
        where = "" if sections is None else f" of {groups[lacking[0]]!r}"
        raise InputError(
            f"{counts.path}: most cells{where} lack a marker, such as "
            f"{counts.genes.index[gaps][0]!r}. Keep the markers that all cells have."
        )
    return measured
