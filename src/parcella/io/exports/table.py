"""The domains and their levels as plain tables."""

import pandas as pd
from anndata import AnnData

from parcella.adapters.inputs import original_ids
from parcella.adapters.schema import SHEET_COLUMNS, Keys
from parcella.adapters.stored import Stored
from parcella.adapters.stored_levels import all_levels
from parcella.io.exports.by_section import confidences


def domain_table(adata: AnnData, *, key: str = "domain") -> pd.DataFrame:
    """The domains as a plain table, with a row for every spot.

    Parameters
    ----------
    adata
        The data, after `find_domains`.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    The columns `spot` (the id that the platform gave it), `section`, `x`, `y`, `domain` and
    `confidence`, then `z` in three dimensions, and then the columns of the sample sheet if one was
    read. A spot that was left out has no domain and no confidence.

    Examples
    --------
    >>> parcella.io.write_csv(parcella.io.domain_table(adata), "domains.csv")
    """
    stored = Stored(adata, key)
    x, y, *z = stored.coordinates.T
    columns = {"spot": original_ids(adata), "section": stored.sections, "x": x, "y": y}
    columns |= {"domain": stored.labels, "confidence": confidences(stored)}
    columns |= dict(zip("z", z, strict=False))
    for name in adata.uns.get(SHEET_COLUMNS, ()):
        if name in adata.obs:
            columns.setdefault(str(name), adata.obs[name].array)
    return pd.DataFrame(columns)


def level_table(adata: AnnData, *, key: str = "domain") -> pd.DataFrame:
    """Every spot's domain at each level, as a plain table.

    Parameters
    ----------
    adata
        The data, after `find_domains`.
    key
        The column of `obs` that holds any of the levels.

    Returns
    -------
    The columns `spot` and `section`, as in `domain_table`, and then each level and its confidence,
    from coarse to fine, under their names in `obs`.

    Examples
    --------
    >>> parcella.io.write_csv(parcella.io.level_table(adata), "levels.csv")
    """
    stored = Stored(adata, key)
    columns = {"spot": original_ids(adata), "section": stored.sections}
    for name, level in all_levels(stored).items():
        columns[name] = level.labels
        if (confidence := Keys.of(name).confidence) in adata.obs:
            columns[confidence] = adata.obs[confidence].to_numpy()
    return pd.DataFrame(columns)
