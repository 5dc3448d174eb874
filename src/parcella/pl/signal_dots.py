"""The best pairs of ligand and receptor, against the borders that they cross."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.core.errors import InputError
from parcella.pl import canvas

COLUMNS = {"ligand", "receptor", "sender", "receiver", "score", "padj"}
MOST_BORDERS = 24


def signals(
    table: pd.DataFrame,
    domains: str | int | list[str] | None = None,
    *,
    n_pairs: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Draw a dot for each of the best pairs at each border. A significant one is large and ringed.

    Parameters
    ----------
    table
        From `parcella.communication`.
    domains
        One domain, for all that it sends and receives, or a list, for the signals among those
        domains. By default all.
    n_pairs
        The most pairs to show.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.signals(parcella.communication(adata, pairs="human"), ["Cancer", "Stroma"])
    """
    if not isinstance(table, pd.DataFrame) or not set(table) >= COLUMNS:
        raise InputError(f"This figure needs a table with the columns {sorted(COLUMNS)}.")
    ends = table[["sender", "receiver"]].astype(str)
    rows = table.assign(
        pair=table["ligand"].astype(str) + " → " + table["receptor"].astype(str),
        border=ends["sender"] + " → " + ends["receiver"],
    )
    if isinstance(domains, list | tuple):
        rows = rows[ends.isin(list(map(str, domains))).all(axis=1)]
    elif domains is not None:
        rows = rows[(ends == str(domains)).any(axis=1)]
    if rows.empty:
        raise InputError(
            f"There is no signal of {domains!r}, only of {list(ends['sender'].unique())}."
        )
    rows = rows.sort_values(["padj", "score"], ascending=[True, False])
    pairs = pd.Index(rows["pair"].unique()[:n_pairs])
    rows = rows[rows["pair"].isin(pairs)]
    borders = pd.Index(rows["border"].unique()[:MOST_BORDERS]).sort_values()
    rows = rows[rows["border"].isin(borders)]
    ax = canvas.chart(ax, (4.2 + 0.34 * len(borders), 2 + 0.26 * len(pairs)))
    called = (rows["padj"] < SIGNIFICANT).to_numpy()
    dots = ax.scatter(
        borders.get_indexer(rows["border"]), pairs.get_indexer(rows["pair"]),
        np.where(called, 130, 35), rows["score"].clip(lower=0), cmap=canvas.SHADES, vmin=0,
        edgecolors=[canvas.INK if each else canvas.FAINT for each in called], linewidths=0.9,
    )  # fmt: skip
    canvas.name_ticks(ax.xaxis, borders)
    canvas.name_ticks(ax.yaxis, pairs, style="italic")
    ax.set(xlim=(-0.6, len(borders) - 0.4), ylim=(len(pairs) - 0.4, -0.6))
    ax.set(xlabel="sender → receiver", ylabel="ligand → receptor")
    ax.set_title(f"ringed: adjusted p < {SIGNIFICANT}", loc="right", fontsize="small")
    canvas.colour_bar(dots, ax, "score")
    return ax
