"""A table as a guide: of spot ids, of places, of outlines, or of marker genes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from parcella.core.errors import InputError
from parcella.io.files import is_text_table
from parcella.io.guides.drawings import under_shapes
from parcella.io.guides.escapes import unescaped
from parcella.io.guides.marker_guides import marker_pairs
from parcella.io.guides.spellings import as_text
from parcella.io.guides.spot_ids import by_id
from parcella.io.guides.target import Target
from parcella.io.tables import text
from parcella.io.tables.column_names import axes_among
from parcella.io.tables.headed import peek, read_columns

# The keys of columns, the better first.
IDS = ("barcode", "barcodes", "spot", "spotid", "cellid", "cell", "id", "indexlevel0", "")
LABELS = ("guide", "label", "labels", "domain", "group", "annotation", "region", "selection")
GENES = ("gene", "genes", "marker", "markers", "markergenes", "symbol")
SECTIONS = ("section", "sample", "libraryid")
UNUSED = ("color", "colour", "confidence", "")
#: Xenium Explorer names a selection above its table.
SELECTION = re.compile(r'"?#Selection name:[ ,]*"?(.*?)[",\s]*$')


def read_guide_table(path: Path) -> pd.DataFrame:
    first = text.first_lines(path)[0] if is_text_table(path) else ""
    tests = [
        lambda keys: len(keys) > 1 and bool(keys & {*IDS, *GENES} - {""}),
        lambda keys: bool(axes_among(keys)),
        lambda keys: len(keys) == 2,
    ]
    if "#Selection" in first[:12]:
        tests = [lambda keys: "cellid" in keys or keys >= {"x", "y"}]
    test = next((test for test in tests if peek(path, test) is not None), tests[0])
    columns = read_columns(path, test, "spot ids and labels, or with domains and genes")
    axes = axes_among(set(map(text.key, columns.columns)))
    table = pd.DataFrame(
        {
            name: columns.numbers(name)
            if text.key(name) in axes
            else columns.text(name).to_pandas().map(unescaped, na_action="ignore")
            for name in columns.columns
        }
    )
    if (selection := SELECTION.match(first)) and columns.name("selection") is None:
        table["Selection"] = selection[1]
    return table


def from_table(table: pd.DataFrame, target: Target) -> tuple[list[pd.Series], list[pd.Series]]:
    """Names by row, and names by marker gene. Without a column of ids, the index holds them."""
    columns = {text.key(str(name)): name for name in reversed(table.columns)}
    gene, ids, section = (
        next((columns[key] for key in keys if key in columns), None)
        for keys in (GENES, IDS, SECTIONS)
    )
    axes = [columns[key] for key in axes_among(columns)]
    others = [name for name in table if name not in (gene, ids, section, *axes)]
    label = _label_column([name for name in others if text.key(str(name)) not in UNUSED])
    table = table[table[label].notna() & (table[label] != "")]
    if table.empty:
        raise InputError(f"the guide's column {label!r} is empty.")
    if gene is not None:
        return [], [marker_pairs(table[[label, gene]].dropna().itertuples(index=False))]

    def of_section(rows: pd.DataFrame, own: Target) -> pd.Series:
        if ids is None and axes and isinstance(table.index[0], int | np.integer):
            return _by_place(rows[label], rows[axes[:2]].to_numpy(float), own)
        return by_id(rows[label] if ids is None else rows[label].set_axis(rows[ids]), own)

    if section is None or target.section is not None or len(target.section_names) == 1:
        if section is not None and table[section].nunique() > 1:
            table = _of_one_section(table, section, target.section or target.section_names[0])
        return [of_section(table, target)], []
    groups = table.groupby(section, observed=True, dropna=False)
    return [of_section(rows, replace(target, section=as_text(name))) for name, rows in groups], []


def _of_one_section(table: pd.DataFrame, column: str, section: str) -> pd.DataFrame:
    if not (own := table[column].map(as_text) == section).any():
        raise InputError(f"the guide lists several sections, but not {section!r}.")
    return table[own]


def _label_column(names: list[str]) -> str:
    known = [name for key in LABELS for name in names if text.key(str(name)) == key]
    if known or len(names) == 1:
        return (known or names)[0]
    raise InputError(
        f"the guide needs one column of labels, and has {names or 'none'}. Name it 'label'."
    )


def _by_place(labels: pd.Series, places: np.ndarray, target: Target) -> pd.Series:
    """Single points, or the outlines that Xenium Explorer exports of its selections."""
    if text.key(str(labels.name)) != "selection":
        return under_shapes(shapely.points(places), labels.tolist(), target, in_pixels=False)
    runs = np.flatnonzero((labels != labels.shift()).to_numpy())
    outlines = [
        shapely.Polygon(ring) if len(ring) > 2 else shapely.MultiPoint(ring)
        for ring in np.split(places, runs[1:])
    ]
    shapes = shapely.make_valid(np.array(outlines, object))
    return under_shapes(shapes, labels.iloc[runs].tolist(), target, in_pixels=False)
