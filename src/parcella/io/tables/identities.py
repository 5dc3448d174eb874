"""Which cell each row of a table is, and which section it lies in."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcella.graphs.overlap import Neighbourhood
from parcella.io.tables import text
from parcella.io.tables.column_names import ID_COLUMNS
from parcella.io.tables.columns import Columns
from parcella.io.tables.coordinates import axes_of

#: Each value of these has coordinates of its own.
IMAGE_COLUMNS = ["section", "image", "image_id", "image_name", "image_number", "file_name"]
IMAGE_COLUMNS += ["slide", "slide_id", "sample", "sample_id", "sample_name"]
#: These may also name the parts of one image.
REGION_COLUMNS = ["region", "region_id", "roi", "roi_id", "core", "tma_core"]
FIELD_COLUMNS = ["fov", "field", "tile"]
SURELY_IDS = ("barcode", "cellid", "objectid", "object", "id")


@dataclass(frozen=True)
class Identities:
    """`names` are the `ids`, with their section and field if they repeat."""

    id_column: str
    ids: pa.Array
    names: pa.Array
    #: The columns that make the sections, and each row's section.
    parting: list[str]
    sections: np.ndarray | None


def identify(table: Columns) -> Identities:
    parting = _parting(table, IMAGE_COLUMNS, [])
    id_column, ids = _ids(table, parting)
    fields = _parting(table, FIELD_COLUMNS, parting)
    parting += [
        name for name in _parting(table, REGION_COLUMNS, parting) if _overlap(table, parting, name)
    ]
    if _repeat(ids, table, parting + fields):  # what was segmented apart numbers its cells afresh
        stacked = list(filter(table.is_grouping, table.columns))
        parting += [
            name
            for name in [*filter(None, map(table.name, REGION_COLUMNS)), *stacked]
            if not _repeat(ids, table, [*parting, *fields, name])
        ][:1]
    names = _joined(table, parting + fields, ids) if _repeat(ids, table, []) else ids
    sections = _joined(table, parting).to_numpy(zero_copy_only=False) if parting else None
    return Identities(id_column, ids, names, parting, sections)


def _ids(table: Columns, images: list[str]) -> tuple[str, pa.Array]:
    """The column that names the cells. Without one, the rows are numbered."""
    first = next(iter(table.columns))
    known = [name for name in map(table.name, [*ID_COLUMNS, "label"]) if name is not None]
    for name in known + ([] if first and table.is_numeric(first) else [first]):
        # A class is no id, though QuPath calls it "Name".
        is_class = 2 * _groups(table, [*images, name]) <= len(table)
        if name not in images and not (is_class and text.key(name) not in SURELY_IDS):
            return name, table.text(name)
    return "", pa.array(np.arange(1, len(table) + 1)).cast(pa.string())


def _overlap(table: Columns, images: list[str], name: str) -> bool:
    """Whether the regions of an image lie on top of each other, each in a frame of its own."""
    frames, regions = (
        _joined(table, names).dictionary_encode().indices.to_numpy()
        if names
        else np.zeros(len(table), int)
        for names in (images, [name])
    )
    near = Neighbourhood.of(np.column_stack(list(map(table.numbers, axes_of(table)))), frames)
    groups = regions[near.rows]
    share_places = near.coincide and (groups != groups[near.nearest[:, 0]]).mean() > 0.5
    return bool(share_places) or near.pass_through(groups)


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
