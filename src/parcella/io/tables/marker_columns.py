"""Tell a table's markers from its other columns, so that geometry never becomes a gene."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from parcella.core.arrays import Floats, Mask
from parcella.core.errors import InputError
from parcella.io.assemble import Counts
from parcella.io.tables.column_names import has_axes, markers_among
from parcella.io.tables.columns import Columns
from parcella.io.tables.coordinates import axes_of, lists_molecules
from parcella.io.tables.headed import peek

#: Above this, a column is taken for a copy of an axis or of the row numbers.
COPY_CORRELATION = 0.995
FEWEST_ROWS_TO_CORRELATE = 20


def holds_markers(path: Path) -> bool:
    """Whether a table has both coordinates and markers, judged by its first rows."""
    head = peek(path, has_axes)
    return head is not None and not lists_molecules(head) and len(_markers(head)[0]) > 1


def read_markers(table: Columns, ids: pa.Array) -> tuple[Counts, Columns]:
    """The markers, and the columns that do not measure one. A failed measurement is NaN."""
    if lists_molecules(table):
        raise InputError(f"{table.path}: it lists molecules. Give the counts of the cells.")
    markers, measurements = _markers(table)
    if len(markers) < 2:
        raise InputError(
            f"{table.path}: it has coordinates but no counts or markers. Give the table of "
            "counts, and this one as its coordinates."
        )
    values = table.matrix(list(markers.values()), gaps=bool(measurements))
    geometry = np.column_stack(
        [*map(table.numbers, axes_of(table)), np.arange(len(table), dtype=float)]
    )
    own = ~_copies(values, geometry)
    genes = pd.Series(markers)[own]
    counts = Counts(table.path, values[:, own].tocsr(), ids, pd.DataFrame(index=genes.index))
    return counts, table.without(*measurements, *genes)


def _markers(table: Columns) -> tuple[dict[str, str], set[str]]:
    axes = axes_of(table)
    numeric = [name for name in table.columns if name not in axes and table.is_numeric(name)]
    markers, measurements = markers_among(numeric)
    return {m: name for m, name in markers.items() if not table.is_grouping(name)}, measurements


def _copies(values: sparse.csc_array, geometry: Floats) -> Mask:
    """The columns that follow a column of `geometry`, whatever their names."""
    if len(geometry) < FEWEST_ROWS_TO_CORRELATE:
        return np.zeros(values.shape[1], bool)
    values, geometry = values.astype(np.float64), geometry - geometry.mean(axis=0)
    spread = values.power(2).sum(axis=0) - values.sum(axis=0) ** 2 / len(geometry)
    bound = COPY_CORRELATION**2 * np.outer(spread, (geometry**2).sum(axis=0))
    return (((values.T @ geometry) ** 2 > bound) & (bound > 0)).any(axis=1)
