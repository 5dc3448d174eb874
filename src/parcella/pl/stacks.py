"""Stacked bars: the domains of each section or patient, and the cell types of each domain."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from parcella import biology
from parcella.adapters.palette import stored_colours
from parcella.adapters.schema import CELL_TYPES_KEY, CellTypeKeys
from parcella.adapters.stored import Stored
from parcella.core.colours import distinct_colours
from parcella.pl import canvas
from parcella.pl.sharing import MOST_NAMED_GROUPS, Sharing


def shares(
    adata: AnnData, by: str | None = None, *, key: str = "domain", ax: Axes | None = None
) -> Axes:
    """Draw each domain's share of each section or patient as stacked bars.

    The legend says which domains are shared and which are private to one of them, as
    `parcella.biology.prevalence` does. Beyond 60 bars, the names are left out and the bars are
    ordered by their largest domain.

    Parameters
    ----------
    adata
        Spots with domains.
    by
        The `obs` column that names the groups, such as "patient"; by default the sections.
    key
        The `obs` column with the domains.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.shares(adata)
    >>> parcella.pl.shares(adata, by="patient").figure.savefig("patients.pdf")
    """
    stored = Stored(adata, key)
    sharing = Sharing.of(stored, by)
    table = sharing.shares
    if len(table) > 1:
        table = table.rename(columns=lambda name: f"{name}: {sharing.verdict(name)}")
    return _stacks(ax, table, stored_colours(stored), key, sharing.by)


def composition(
    adata: AnnData, cell_types: str = CELL_TYPES_KEY, *, key: str = "domain", ax: Axes | None = None
) -> Axes:
    """Draw the cell types of each domain as stacked bars.

    Parameters
    ----------
    adata
        Spots with domains.
    cell_types
        An `obs` column with each cell's type, or an `obsm` table with each spot's proportions;
        by default the shares that `parcella.deconvolve` stored.
    key
        The `obs` column with the domains; an annotation serves too.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.composition(adata, "cell_type")
    """
    rows = biology.composition(adata, cell_types, key=key)
    table = rows.pivot(index="domain", columns="cell_type", values="share")
    # A type has the colour that it has on a map of the types.
    column = cell_types if cell_types in adata.obs else CellTypeKeys.of(cell_types).label
    mapped: dict[str, str] = {}
    if column in adata.obs:
        types = Stored(adata, column)
        mapped = dict(zip(types.labels.categories, stored_colours(types), strict=True))
    spare = (c for c in distinct_colours(table.shape[1] + len(mapped)) if c not in mapped.values())
    colours = [mapped.get(str(name)) or next(spare) for name in table]
    return _stacks(ax, table, colours, cell_types, key)


def _stacks(
    ax: Axes | None, table: pd.DataFrame, colours: list[str], parts: str, whole: str
) -> Axes:
    count, named = len(table), len(table) <= MOST_NAMED_GROUPS
    bars, key_rows = count if named else 20, min(canvas.LEGEND_ROWS, table.shape[1])
    width = 5.5 + 2.2 * -(-min(canvas.LEGEND_ENTRIES, table.shape[1]) // canvas.LEGEND_ROWS)
    ax = canvas.chart(ax, (width, max(1.2 + 0.3 * bars, 0.8 + 0.2 * key_rows)))
    ends, edges = table.cumsum(axis=1), np.arange(count + 1) - 0.5
    for name, colour in zip(table, colours, strict=True):
        start = ends[name] - table[name]
        if named:
            ax.barh(range(count), table[name], 0.75, start, color=colour, ec="white", lw=0.5)
        else:  # one shape for a domain, in place of thousands
            style: dict[str, Any] = {"color": colour, "lw": 0, "baseline": start.to_numpy()}
            ax.stairs(ends[name], edges, orientation="horizontal", fill=True, **style)
    if named:
        canvas.name_ticks(ax.yaxis, table.index)
    else:
        ax.set_yticks([])
        whole = f"{whole} ({count:,})"
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlim=(0, 1), ylim=(len(table) - 0.4, -0.6), xlabel="share", ylabel=canvas.literal(whole))
    canvas.legend(ax, list(table), colours, parts)
    return ax
