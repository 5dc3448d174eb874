"""The expression of genes in each domain."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from parcella import biology
from parcella.adapters.palette import stored_colours
from parcella.adapters.stored import Stored
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.pl import canvas, measures
from parcella.pl.measures import UNMEASURED

VIOLIN_SPOTS = 2_000
LARGEST_DOT = 170
ASIDE: dict[str, Any] = {
    "rotation": 90,
    "ha": "center",
    "va": "center",
    "fontsize": "small",
    "color": "grey",
}


def violin(
    adata: AnnData,
    genes: str | Sequence[str],
    *,
    key: str = "domain",
    layer: str | None = None,
    ax: Any = None,
) -> Any:
    """Show each gene's distribution in each domain, with the quartiles and the median.

    Only the spots of sections that measured a gene count towards its violins.

    Parameters
    ----------
    adata
        Spots with domains.
    genes
        One gene or several. Columns that share a name are summed.
    key
        The `obs` column with the domains; an annotation serves too.
    layer
        The layer that holds the counts; by default what `find_domains` read.
    ax
        Axes to draw on, one for each panel; by default those of a new figure.

    Returns
    -------
    The axes, or a list with those of each gene.

    Examples
    --------
    >>> parcella.pl.violin(adata, ["MBP", "PCP4"])
    """
    stored = Stored(adata, key)
    names, labels = measures.gene_list(stored, genes), stored.labels
    maps = measures.expression(stored, names, layer)
    members = [np.flatnonzero(labels.codes == code) for code in range(len(labels.categories))]
    axes = canvas.panels(ax, len(names), (1.2 + 0.42 * len(members), 2.8))
    colours = stored_colours(stored)
    for panel, gene in zip(axes, maps, strict=True):
        for place, (rows, colour) in enumerate(zip(members, colours, strict=True)):
            values = gene.values[rows].astype(float)
            if not len(values := values[~np.isnan(values)]):
                panel.text(place, 0.5, UNMEASURED, transform=panel.get_xaxis_transform(), **ASIDE)
                continue
            # Evenly spaced quantiles have the shape of all the values, and cost the same for any n.
            spread = np.quantile(values, np.linspace(0, 1, min(len(values), VIOLIN_SPOTS)))
            if np.ptp(spread) > 0:
                parts: Any = panel.violinplot(spread, [place], widths=0.85, showextrema=False)
                parts["bodies"][0].set(facecolor=colour, alpha=1)
            low, median, high = np.quantile(values, [0.25, 0.5, 0.75])
            panel.plot([place, place], [low, high], color=canvas.INK, lw=2)
            panel.plot(place, median, "o", markersize=5, mfc="white", mec=canvas.INK)
        canvas.chart(panel).set_title(canvas.literal(gene.name), style="italic")
        panel.set(xlabel=canvas.literal(key), ylabel=f"{measures.EXPRESSION_UNIT} expression")
        panel.set_xlim(-0.6, len(members) - 0.4)
        canvas.name_ticks(panel.xaxis, labels.categories)
    return canvas.returned(axes)


def dotplot(
    adata: AnnData,
    genes: str | Sequence[str] | None = None,
    *,
    n_markers: int = 3,
    markers: pd.DataFrame | None = None,
    key: str = "domain",
    layer: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Show detection rate as size and mean expression as colour, for each gene and domain.

    Only the spots of sections that measured a gene count. A cross marks a domain that has none.

    Parameters
    ----------
    adata
        Spots with domains.
    genes
        One gene or several; by default each domain's best markers.
    n_markers
        How many markers of each domain to show, if no genes are named.
    markers
        The table of `parcella.markers`, if you have it; otherwise it is computed when needed.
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
    >>> parcella.pl.dotplot(adata)
    """
    spots = Labelled(adata, key, layer)
    if genes is None:
        markers = biology.markers(adata, key=key, layer=layer) if markers is None else markers
        if not (genes := list(biology.top_markers(markers, n_markers)["gene"])):
            raise InputError("No domain has a marker. Name the genes to show.")
    names = measures.gene_list(spots.stored, genes)
    maps = measures.expression(spots.stored, names, layer)
    means, detected = np.stack([_mean_and_rate(spots, gene.values) for gene in maps], axis=-1)
    ax = canvas.chart(ax, (3.2 + 0.26 * len(names), max(3, 1.6 + 0.3 * len(spots.names))))
    rows, columns = np.indices(means.shape)
    above = means - np.fmin.reduce(means)
    relative = above / np.fmax.reduce(above).clip(1e-9)
    style: dict[str, Any] = {"cmap": canvas.SHADES, "edgecolors": canvas.FAINT, "linewidths": 0.4}
    dots = ax.scatter(columns, rows, LARGEST_DOT * detected, relative, vmin=0, vmax=1, **style)
    canvas.name_ticks(ax.xaxis, names, style="italic")
    canvas.name_ticks(ax.yaxis, spots.names)
    ax.set(xlim=(-0.7, len(names) - 0.3), ylim=(len(means) - 0.3, -0.7), ylabel=canvas.literal(key))
    canvas.colour_bar(dots, ax, "mean, scaled per gene")
    for rate in (0.1, 0.5, 1):
        label = f"{rate:.0%}" + " of spots" * (rate == 1)
        ax.scatter([], [], LARGEST_DOT * rate, canvas.FAINT, label=label)
    if (missing := np.isnan(means)).any():
        ax.scatter(columns[missing], rows[missing], 20, "grey", marker="x", label=UNMEASURED)
    ax.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False,
        handletextpad=0.2, columnspacing=0.8,
    )  # fmt: skip
    return ax


def _mean_and_rate(spots: Labelled, values: Floats) -> Floats:
    """By domain, over the spots where the gene was measured; NaN if there is none."""
    values = spots.select(values)
    measured, sums, detected = (
        np.bincount(spots.labels, weights)
        for weights in (~np.isnan(values), np.nan_to_num(values), values > 0)
    )
    return np.array([sums, detected]) / np.where(measured, measured, np.nan)
