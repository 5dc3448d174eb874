"""Find the spots that a guide lists by id."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parcella.adapters.inputs import original_ids
from parcella.core.errors import InputError
from parcella.core.ids import among
from parcella.io.exports.platform_ids import visium_barcodes, xenium_ids
from parcella.io.guides.target import Target


def by_id(labels: pd.Series, target: Target) -> pd.Series:
    """Names by row, from names by id. The ids are read in the way that finds most of them."""
    labels = labels.set_axis(labels.index.astype(str))
    rows, most, known = target.rows, -1, pd.Index([])
    for ids in _kinds_of_id(target):
        if (found := int(among(labels.index, ids).sum())) > most:
            most, known = found, ids
        if most == len(labels):
            break
    if most == 0:
        raise InputError(
            f"none of the guide's ids, such as {labels.index[0]!r}, is a spot; the spots have ids "
            f"such as {known[0]!r}."
        )
    if len(missing := labels.index[~among(labels.index, known)]):
        target.warn(
            f"{len(missing):,} of the guide's {len(labels):,} ids, such as {missing[0]!r}, are no "
            "spots of the tissue."
        )
    listed = among(known, labels.index)
    if len(repeated := known[listed][known[listed].duplicated()]):
        why = f"several spots have the id {repeated[0]!r}"
        several = target.section is None and len(target.section_names) > 1
        raise target.unnamed_section(why) if several else InputError(f"{why}.")
    if (twice := _with_two_names(labels)).any():
        target.warn(
            f"The guide gives two names to {labels.index[twice].nunique():,} spots, such as "
            f"{labels.index[twice][0]!r}. They guide nothing."
        )
    once = labels[~twice & ~labels.index.duplicated()]
    return once.reindex(known[listed]).set_axis(rows[listed]).dropna()


def _with_two_names(labels: pd.Series) -> np.ndarray:
    repeated = labels[labels.index.duplicated(keep=False)]
    return labels.index.isin(repeated.index[repeated.groupby(level=0).transform("nunique") > 1])


def _kinds_of_id(target: Target) -> Iterator[pd.Index]:
    """The AnnData's names, the platform's ids, and those under which its viewer lists them."""
    adata, rows = target.adata, target.rows
    yield adata.obs_names[rows]
    given = original_ids(adata)[rows]
    yield pd.Index(given).astype(str)
    for ids in visium_barcodes(given), xenium_ids(given, adata.obs.iloc[rows]):
        if ids is not None:
            yield pd.Index(ids).astype(str)
