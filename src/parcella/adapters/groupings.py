"""All that could name the sections of a merged AnnData: its columns, and parts of its ids."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.adapters.entries import stored_entries
from parcella.adapters.inputs import original_ids
from parcella.adapters.schema import ORIGINAL_ID
from parcella.core.arrays import Ints

# What tools and people call the column of the samples. Alone, a name proves nothing.
USUAL_NAME = re.compile(
    r"orig.ident|(batch|sample|library|slide|slice|section|fov|roi|core|image"
    r"|donor|patient|animal|mouse|subject|replicate)([_. ]?(id|name))?",
    re.IGNORECASE,
)
# Each pattern's group is what merging may have added to the ids.
ID_PARTS = {
    "the end of their ids": r"^.*[-_:.](?P<part>[^-_:.]+)$",
    "the start of their ids": r"^(?P<part>.+)[-_:.][^-_:.]+$",
    "what precedes their barcodes": r"^(?P<part>.+)[-_:.](?:[ACGT]{16}|[a-p]{8})\b.*$",
    "what follows their barcodes": r"^(?:[ACGT]{16}|[a-p]{8})-\d+[-_:.](?P<part>.+)$",
}

Rows = Ints | slice


@dataclass(frozen=True)
class Grouping:
    #: For the user.
    source: str
    values: Callable[[Rows], pd.Series]
    column: str | None = None
    #: Whether the object's own structure lists these groups as samples.
    is_declared: bool = False
    #: Whether the column is called as samples usually are.
    has_usual_name: bool = False
    #: Ids such as "spot7-2" also number the cells that were mapped to one spot.
    may_number_cells: bool = False

    @property
    def is_likely(self) -> bool:
        return self.is_declared or self.has_usual_name

    def codes(self, rows: Rows) -> Ints:
        """-1 where the value is missing."""
        return pd.factorize(self.values(rows))[0]

    def sections(self) -> pd.Categorical:
        return pd.Categorical(self.values(slice(None))).remove_unused_categories().map(str, None)


def groupings(adata: AnnData) -> Iterator[Grouping]:
    entries = set(stored_entries(adata))
    region_key = adata.uns.get("spatialdata_attrs", {}).get("region_key")
    for name, column in adata.obs.items():
        if name != ORIGINAL_ID and _may_be_names(first := column.iloc[:20]):
            names_entries = len(entries) > 1 and set(map(str, first)) <= entries
            declared, usual = names_entries or name == region_key, USUAL_NAME.fullmatch(str(name))
            yield Grouping(
                f"the column {name!r}", column.iloc.__getitem__, name, declared, bool(usual)
            )
    ids = original_ids(adata)
    are_barcodes = re.search(r"[ACGT]{16}", str(ids[0])) is not None
    for source, pattern in ID_PARTS.items():
        if re.match(pattern, str(ids[-1])):
            yield Grouping(
                source, partial(_part_of_ids, ids, pattern), may_number_cells=not are_barcodes
            )
    # Space Ranger lists barcodes in order, so each section starts the alphabet again.
    if are_barcodes:
        runs = pd.Series(np.cumsum(np.append(True, np.asarray(ids[1:] < ids[:-1], bool))))
        yield Grouping("the order of their barcodes", runs.iloc.__getitem__)


def _may_be_names(values: pd.Series) -> bool:
    if pd.api.types.is_float_dtype(values):  # R keeps whole numbers so
        return bool((values % 1 == 0).all())
    return all(map(pd.api.types.is_scalar, values))


def _part_of_ids(ids: Any, pattern: str, rows: Rows) -> pd.Series:
    text = pa.array(np.asarray(ids[rows])).cast(pa.string())
    return pc.extract_regex(text, pattern).field("part").to_pandas()
