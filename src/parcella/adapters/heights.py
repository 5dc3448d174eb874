"""The order of a series, and how high each of its sections lies."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.schema import SHEET_COLUMNS
from parcella.core.arrays import Floats
from parcella.core.errors import InputError

type Heights = float | str | Sequence[float] | Mapping[str, float] | None


def checked_order(order: Sequence[str] | None, sections: pd.Categorical) -> list[str]:
    names = list(sections.categories)
    given = names if order is None else list(map(str, order))
    if sorted(given) != sorted(names):
        raise InputError(f"order must name each of the sections {names} once, not {given}.")
    return given


def sheet_column(adata: AnnData) -> str | None:
    """The sample sheet's column of heights."""
    named = (str(name) for name in adata.uns.get(SHEET_COLUMNS, ()) if name.lower() == "z")
    return next((name for name in named if name in adata.obs), None)


def grouping_columns(adata: AnnData) -> list[str]:
    """The sample sheet's other columns, which group the sections."""
    columns = adata.uns.get(SHEET_COLUMNS, ())
    return [name for name in columns if name in adata.obs and name != sheet_column(adata)]


def heights_of(
    adata: AnnData, z: Heights, order: list[str], sections: pd.Categorical, third: Floats | None
) -> tuple[pd.Series | None, list[str]]:
    """Each section's z from the lowest up, if anything gives it, and what was inferred.

    `third` is the third column of the coordinates, if they have one.
    """
    inferred = []
    if z is None and (z := sheet_column(adata)):
        inferred.append(f"The sample sheet's column {z!r} gives each section's height.")
    if z is None and third is not None:
        ranges = pd.Series(third).groupby(sections, observed=True).agg(["min", "max"])
        if ranges["min"].equals(ranges["max"]) and ranges["min"].is_unique:
            z = ranges["min"].to_dict()
            inferred.append("The coordinates' third column gives each section's height.")
    if z is None:
        return None, inferred
    given = _by_section(adata, z, order, sections)
    heights = pd.to_numeric(given, errors="coerce").astype(float)
    if len(bad := given[~np.isfinite(heights)]):
        raise InputError(f"z must be a number, but is {bad.iloc[0]} for section {bad.index[0]!r}.")
    if len(same := heights.index[heights.duplicated(keep=False)]):
        raise InputError(
            f"The sections {list(same)} share their z with another: each needs its own."
        )
    return heights.sort_values(), inferred


def _by_section(
    adata: AnnData, z: Heights, order: list[str], sections: pd.Categorical
) -> pd.Series:
    if isinstance(z, Real):
        if not float(z) > 0:
            raise InputError(f"z, the distance between sections, must be positive, not {z!r}.")
        return pd.Series(np.arange(len(order)) * float(z), order)
    if isinstance(z, str):
        column = inputs.names(adata, z)
        pairs = pd.DataFrame({"section": sections, "z": column}).drop_duplicates().astype(object)
        if len(several := pairs["section"][pairs["section"].duplicated()]):
            raise InputError(f"obs[{z!r}] has several values in section {several.iloc[0]!r}.")
        return pairs.set_index("section")["z"][order]
    if isinstance(z, Mapping | pd.Series):
        return pd.Series({str(name): value for name, value in z.items()}, dtype=object).reindex(
            order
        )
    if len(listed := np.asarray(z).ravel()) != len(order):
        raise InputError(f"z has {len(listed)} values, but there are {len(order)} sections.")
    return pd.Series(listed, order)
