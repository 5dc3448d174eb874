"""One table with a row for each cell, holding its markers and its centroid: QuPath, MCMICRO."""

from dataclasses import replace
from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.adapters.schema import ORIGINAL_ID
from parcella.core.arrays import Mask
from parcella.core.errors import InputError
from parcella.io.assemble import Counts, as_sections, assemble, state
from parcella.io.tables.column_names import has_axes
from parcella.io.tables.coordinates import positions_of, scale_of
from parcella.io.tables.headed import read_columns
from parcella.io.tables.identities import identify
from parcella.io.tables.marker_columns import read_markers


def read_cell_table(path: Path) -> AnnData:
    """A table of several images gives a section for each."""
    table = read_columns(path, has_axes, "coordinates, such as x and y")
    rows = identify(table)
    names, parting = rows.names, rows.parting
    counts, others = read_markers(table, names)
    sections = None if rows.sections is None else pd.Series(rows.sections, names.to_pandas())
    measured = _measured(counts, sections)
    positions = positions_of(others, names, rows.id_column)
    if names is not rows.ids:
        positions.others[ORIGINAL_ID] = rows.ids.to_pandas()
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


def _measured(counts: Counts, sections: pd.Series | None) -> Mask:
    """The cells that have every marker. A marker that most cells lack is an error."""
    values = sparse.csr_array(counts.values)
    measured = np.isfinite(values.sum(axis=1))
    groups = np.zeros(len(measured)) if sections is None else sections.to_numpy()
    shares = pd.Series(measured).groupby(groups).transform("mean").to_numpy()
    if (lacking := np.flatnonzero((shares < 0.5) & ~measured)).size:
        gaps = np.isnan(values[lacking[:1]].toarray()[0])
        where = "" if sections is None else f" of {groups[lacking[0]]!r}"
        raise InputError(
            f"{counts.path}: most cells{where} lack a marker, such as "
            f"{counts.genes.index[gaps][0]!r}. Keep the markers that all cells have."
        )
    return measured
