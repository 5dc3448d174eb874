"""The coarser and finer levels of a result, each in a column of obs beside the main one."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.palette import stored_colours
from parcella.adapters.schema import Keys, LevelRecord, Record, plain
from parcella.adapters.stored import Stored, remove_columns
from parcella.core.arrays import Floats, Ints
from parcella.core.colours import domain_colours
from parcella.core.lineage import Division, nested

log = logging.getLogger("parcella")


def store_levels(main: Stored, levels: Mapping[int, tuple[Ints, Floats]]) -> None:
    """Add the codes and the confidence at each further number of domains to a stored result."""
    if not levels:
        return
    adata, columns = main.adata, {}
    for number, (codes, _) in sorted(levels.items()):
        columns[column := _free_column(adata, main.key, number)] = codes
        adata.uns[column] = plain(LevelRecord(level_of=main.key, n_domains=number))
    _write(main, columns)
    for column, number in zip(columns, sorted(levels), strict=True):
        adata.obs[Keys.of(column).confidence] = levels[number][1]
    main.amend(levels=list(columns))
    log.info("Further levels of the domains are in %s.", ", ".join(columns))


def remove_levels(adata: AnnData, key: str) -> None:
    """Remove a run's levels. A column that the user has since filled is theirs, and stays."""
    for column, record in _records(adata, key).items():
        if column not in adata.obs or _is_ours(adata, column, record):
            keys = Keys.of(column)
            remove_columns(adata, column, keys.confidence)
            adata.uns.pop(keys.colours, None)
        del adata.uns[column]


def follow_curation(stored: Stored) -> None:
    """Fit the levels to the curated main domains. A level that was itself curated is left alone."""
    adata = stored.adata
    if stored.run != stored.key:
        stored.amend(names=list(stored.labels.categories))
        return
    columns = {
        column: Stored(adata, column).labels.codes.astype(np.intp)
        for column, record in _records(adata, stored.key).items()
        if _is_ours(adata, column, record) and record.edits is None
    }
    if columns:
        _write(stored, columns)


def all_levels(stored: Stored) -> dict[str, Division]:
    """Every level of the run that `stored` is one of, by column, from coarse to fine."""
    adata, run = stored.adata, stored.run
    columns = [*_records(adata, run), run, stored.key]
    levels = {name: _division(Stored(adata, name)) for name in columns if name in adata.obs}
    if len(stored.record.levels) == 0:
        for number, labels in adata.obsm.get(stored.keys.alternatives, {}).items():
            levels[f"{run}_{number}"] = _alternative(stored, levels[stored.key], labels.to_numpy())
    return dict(sorted(levels.items(), key=lambda level: len(level[1].colours)))


def _records(adata: AnnData, key: str) -> dict[str, LevelRecord]:
    columns = map(str, Record.of(adata.uns.get(key)).levels)
    records = {column: LevelRecord.of(adata.uns.get(column)) for column in columns}
    return {column: record for column, record in records.items() if record.level_of == key}


def _is_ours(adata: AnnData, column: str, record: LevelRecord) -> bool:
    return column in adata.obs and set(adata.obs[column].dropna().unique()) <= set(record.names)


def _free_column(adata: AnnData, key: str, number: int) -> str:
    column = usual = f"{key}_{number}"
    while column in adata.uns or {column, Keys.of(column).confidence} & set(adata.obs):
        column += "_level"
    if column != usual:
        log.warning("The name %r is in use, so that level is in obs[%r].", usual, column)
    return column


def _write(main: Stored, columns: Mapping[str, Ints]) -> None:
    """`columns` are in order from coarse to fine."""
    adata, n_domains = main.adata, main.params.n_domains or 0
    finer = {
        column: codes
        for column, codes in columns.items()
        if LevelRecord.of(adata.uns[column]).n_domains > n_domains
    }
    coarser = {column: columns[column] for column in reversed(list(columns)) if column not in finer}
    levels = nested(_division(main), coarser, finer)
    for column in columns:
        adata.obs[column] = levels[column].labels
        adata.uns[Keys.of(column).colours] = levels[column].colours
        Stored(adata, column).amend(names=levels[column].names)


def _division(stored: Stored) -> Division:
    return Division(stored.labels, stored_colours(stored))


def _alternative(stored: Stored, main: Division, labels: Ints) -> Division:
    """Release 0.2 stored only numbers, which are not nested. The best matches share a colour."""
    present = np.flatnonzero(np.bincount(labels)[1:]) + 1
    codes = np.searchsorted(present, labels, side="right") - 1
    overlaps = main.overlaps(codes)
    heirs = overlaps.argmax(axis=1)
    lent = {int(heirs[i]): main.colours[i] for i in overlaps.max(axis=1).argsort()}
    colours = domain_colours(stored.coordinates, codes, stored.sections.codes, keep=lent)
    return Division(pd.Categorical.from_codes(codes, present.astype(str)), colours)
