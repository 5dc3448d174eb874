"""What only the explorer can colour the map by: any column of obs, and every cell type."""

from typing import Any

import numpy as np
import pandas as pd

from parcella.adapters import inputs
from parcella.adapters.palette import stored_colours
from parcella.adapters.schema import CELL_TYPES_KEY
from parcella.adapters.stored import Stored
from parcella.core.arrays import Ints
from parcella.core.colours import distinct_colours
from parcella.pl.measures import Measure
from parcella.pl.type_measures import type_measures
from parcella.report.layers import layer
from parcella.report.packing import pack
from parcella.report.panels.cell_type_maps import CellTypeMaps

COLUMNS, TYPES = "Columns of obs", CellTypeMaps.heading
MOST_CATEGORIES = 200


def offered(stored: Stored) -> list[dict[str, str]]:
    shares = stored.adata.obsm.get(CELL_TYPES_KEY)
    types = shares if isinstance(shares, pd.DataFrame) else ()
    columns = (name for name in stored.adata.obs if name != stored.key)
    groups = {TYPES: types, COLUMNS: columns}
    return [{"group": group, "name": name} for group, names in groups.items() for name in names]


def further_layer(stored: Stored, group: str, name: str, rows: Ints) -> dict[str, Any]:
    if group == TYPES:
        return layer(group, type_measures(stored.adata, CELL_TYPES_KEY, [name], 1)[0], rows)
    column = inputs.column(stored.adata, name)
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        return layer(group, Measure(name, "", column.to_numpy(float, na_value=np.nan)), rows)
    values, rest = inputs.names(stored.adata, name).remove_unused_categories(), "No value"
    if (n_others := len(values.categories) - MOST_CATEGORIES) > 0:
        values = values.set_categories(values.value_counts().nlargest(MOST_CATEGORIES).index.array)
        colours, rest = distinct_colours(MOST_CATEGORIES), f"One of {n_others:,} rarer values"
    else:
        colours = stored_colours(Stored(stored.adata, name))
    named = {"names": list(values.categories), "colours": colours, "rest": rest}
    return {"group": group, "name": name, **named, **pack(values.codes[rows].astype(np.intp) + 1)}
