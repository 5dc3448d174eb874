"""Curves: the evidence for the number of domains, training, and boundary profiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from parcella import biology
from parcella.adapters.stored import Stored
from parcella.core.colours import distinct_colours
from parcella.core.errors import InputError
from parcella.pl import canvas, measures
from parcella.pl.scenes import domain_title


def evidence(adata: AnnData, *, key: str = "domain", ax: Axes | None = None) -> Axes:
    """Plot the score of each number of domains that was tried, and mark the one used.

    Parameters
    ----------
    adata
        A result of `find_domains` with `n_domains=None`.
    key
        The `obs` column with the domains.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.evidence(adata)
    """
    stored = Stored(adata, key)
    table = _recorded(stored, "evidence", "it comes from find_domains with n_domains=None")
    table = table.sort_values("n_domains")
    ax = canvas.chart(ax)
    ax.plot(table["n_domains"], table["score"], "o-", color=canvas.ACCENT, markersize=4)
    used = table[table["n_domains"] == stored.params.n_domains]
    ax.plot(used["n_domains"], used["score"], "o", ms=10, color=canvas.CONTRAST)
    ax.set_title(f"{stored.params.n_domains} used", color=canvas.CONTRAST)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="number of domains", ylabel="score (higher is better)")
    return ax


def training(adata: AnnData, *, key: str = "domain", ax: Any = None) -> Any:
    """Plot each term of the loss by epoch, in its own panel. A dotted line starts a new phase.

    Parameters
    ----------
    adata
        A result of a method that trains, such as HAST or GCAST.
    key
        The `obs` column with the domains.
    ax
        Axes to draw on, one for each panel; by default those of a new figure.

    Returns
    -------
    The axes, or a list of them if there are several panels.

    Examples
    --------
    >>> parcella.pl.training(adata)
    """
    table = _recorded(Stored(adata, key), "training", "only methods that train have it")
    losses = table.drop(columns=["phase", "epoch"], errors="ignore").dropna(axis=1, how="all")
    phases = np.asarray(table.get("phase", []))
    axes = canvas.panels(ax, losses.shape[1], (2.8, 2.4))
    for panel, (name, values) in zip(axes, losses.items(), strict=True):
        canvas.chart(panel).plot(np.arange(1, len(table) + 1), values, color=canvas.ACCENT)
        for last in np.flatnonzero(phases[1:] != phases[:-1]):
            panel.axvline(last + 1.5, color=canvas.INK, lw=0.6, linestyle=":")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        panel.set(xlabel="epoch", ylabel="loss", xlim=(0, len(table) + 1))
        panel.set_title(canvas.literal(name).replace("_", " "))
    return canvas.returned(axes)


def boundary_profile(
    adata: AnnData,
    domain: str | int,
    genes: str | Sequence[str],
    *,
    within: float | None = None,
    key: str = "domain",
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the mean expression of genes against the distance from a domain's boundary.

    Parameters
    ----------
    adata
        Spots with domains.
    domain
        The name of the domain.
    genes
        One gene or several.
    within
        How far to go on either side of the boundary, as in `parcella.biology.boundary_profile`.
    key
        The `obs` column with the domains; an annotation serves too.
    layer
        The layer that holds the counts; by default what `find_domains` read.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.boundary_profile(adata, "White matter", ["MBP", "PCP4"])
    """
    stored = Stored(adata, key)
    names = measures.gene_list(stored, genes)
    table = biology.boundary_profile(adata, domain, names, within=within, key=key, layer=layer)
    ax, colours = canvas.chart(ax, (6, 3.6)), distinct_colours(len(names))
    for name, colour in zip(names, colours, strict=True):
        rows = table[table["gene"] == measures.tabled_name(stored, name)]
        ax.plot(rows["distance"], rows["expression"], "o-", color=colour, markersize=3)
    ax.axvline(0, color=canvas.INK, lw=0.6, linestyle=":")
    unit = table.attrs.get("unit", "coordinate units")
    ax.set_xlabel(
        canvas.literal(
            f"distance from the edge of {domain_title(str(domain))} ({unit}; negative inside)"
        )
    )
    ax.set_ylabel(f"mean {measures.EXPRESSION_UNIT} expression")
    canvas.legend(ax, names, colours, "gene")
    return ax


def _recorded(stored: Stored, name: str, origin: str) -> pd.DataFrame:
    if (table := getattr(stored.record, name)) is None:
        raise InputError(f"There is no uns[{stored.key!r}][{name!r}]: {origin}.")
    return table
