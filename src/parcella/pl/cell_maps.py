"""Maps of the cell types' shares, and of the domains under their suggested names."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from anndata import AnnData

from parcella.adapters.schema import CELL_TYPES_KEY, CellTypeKeys
from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.pl.atlas import draw_maps, map_measures
from parcella.pl.colourings import Labelling
from parcella.pl.style import MapStyle
from parcella.pl.type_measures import type_measures

SHOWN_TYPES = 11


def cell_types(
    adata: AnnData,
    types: str | Sequence[str] | None = None,
    *,
    cell_types: str = CELL_TYPES_KEY,
    key: str = "domain",
    **options: Any,
) -> Any:
    """Map the share of each cell type, and where the reference does not explain the tissue.

    Parameters
    ----------
    adata
        A result of `parcella.deconvolve`. It needs no domains.
    types
        One type or several; by default the eleven commonest, and the unexplained counts.
    cell_types
        The `key_added` of `parcella.deconvolve`.
    key
        The `obs` column with the domains, if there are any. Their run says where the sections and
        coordinates are.
    **options
        Those of `parcella.pl.domains`, such as `section`, `groups`, `outline` and `crop`. `cmap` or
        `palette` is the colour map, and `vmin` and `vmax` are the ends of its scale.

    Returns
    -------
    The axes, or a list with the axes of each map, as `parcella.pl.domains` gives.

    Examples
    --------
    >>> parcella.pl.cell_types(adata, ["T cells", "Fibroblasts"])
    """
    maps = type_measures(
        adata, cell_types, [types] if isinstance(types, str) else types, SHOWN_TYPES
    )
    stored = Stored(adata, key if key in adata.obs else CellTypeKeys.of(cell_types).label)
    return map_measures(stored, maps, **options)


def suggested_names(
    adata: AnnData, names: pd.DataFrame, *, key: str = "domain", **options: Any
) -> Any:
    """Map the domains, with their suggested names in the legend.

    Parameters
    ----------
    adata
        Spots with domains.
    names
        The table of `parcella.biology.suggest_names`.
    key
        The `obs` column with the domains.
    **options
        Those of `parcella.pl.domains`. `groups` and `palette` name the domains as they are stored.

    Returns
    -------
    The axes or, for several sections, a list with the axes of each.

    Examples
    --------
    >>> parcella.pl.suggested_names(adata, parcella.biology.suggest_names(adata))
    """
    if not isinstance(names, pd.DataFrame) or not {"domain", "suggested_name"} <= set(names):
        raise InputError("This figure needs a table with the columns domain and suggested_name.")
    stored, named = Stored(adata, key), names.dropna(subset="suggested_name")
    texts = {
        str(domain): textwrap.fill(f"{domain}: {name}?", 40)
        for domain, name in zip(named["domain"], named["suggested_name"], strict=True)
    }
    if stale := texts.keys() - set(stored.labels.categories):
        raise InputError(f"There is no domain {min(stale)!r}. Suggest the names again.")
    style = MapStyle.of(options)
    labels = Labelling.of(stored, style)
    labels = replace(
        labels,
        title="suggested name",
        names=[texts.get(name, name) for name in labels.names],
        shown=[texts.get(name, name) for name in labels.shown],
    )
    return draw_maps(stored, [(labels, labels)], style)
