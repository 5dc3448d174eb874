"""Figures of the tables that the statistical tests return."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from parcella.biology.genes.marker_rule import SIGNIFICANT, is_depleted, is_marker
from parcella.core.errors import InputError
from parcella.pl import canvas
from parcella.pl.scenes import domain_title

SMALLEST_P = 1e-300
LEADER = {"arrowstyle": "-", "color": canvas.FAINT, "lw": 0.6}


def volcano(
    table: pd.DataFrame,
    domain: str | int | None = None,
    *,
    n_labels: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Plot significance against fold change for one domain, and name the best genes on each side.

    In a table of markers, only the genes with an effect that matters are coloured and named.

    Parameters
    ----------
    table
        From `parcella.markers` or `parcella.compare`.
    domain
        The domain to show. It is needed if the table holds several.
    n_labels
        How many genes to name on each side.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.volcano(parcella.markers(adata), "3")
    """
    rows, title = _one_domain(table, domain, {"gene", "log2_fold_change", "padj"})
    rows = rows.dropna(subset=["padj", "log2_fold_change"])
    if "condition" in rows:
        pairs = (
            rows["condition"].astype(str) + " against " + rows["reference"].astype(str)
        ).unique()
        if len(pairs) > 1:
            raise InputError(f"The table compares {list(pairs)}: pass the rows of one of them.")
        title = ": ".join([title, *pairs])
    folds, heights = rows["log2_fold_change"].to_numpy(), _significance(rows)
    clear = is_marker(rows) | is_depleted(rows) if "auc" in rows else rows["padj"] < SIGNIFICANT
    hits = clear.to_numpy()
    # A gene absent from one side has an arbitrary, huge fold change; those are drawn at the edge.
    limit = 1.1 * np.abs(folds[np.abs(folds) < 15]).max(initial=1)
    folds = folds.clip(-limit, limit)
    ax = canvas.chart(ax, (5.6, 4.4))
    ax.scatter(folds[~hits], heights[~hits], 7, canvas.FAINT, linewidths=0)
    top = 1.08 * heights.max(initial=3)
    for side, colour, word in ((1, canvas.CONTRAST, "higher"), (-1, canvas.ACCENT, "lower")):
        chosen = np.flatnonzero(hits & (np.sign(folds) == side))
        ax.scatter(folds[chosen], heights[chosen], 10, colour, linewidths=0)
        where = "right" if side > 0 else "left"
        ax.set_title(f"{len(chosen):,} {word}", loc=where, color=colour, fontsize="small")  # type: ignore[arg-type]
        level = top
        # The names stand in a column beside the points, where they cannot overlap.
        for i in chosen[np.lexsort((-side * folds[chosen], -heights[chosen]))][:n_labels]:
            level = (
                min(heights[i], level - 0.05 * top)
                if heights[i] > 0.3 * top
                else level - 0.05 * top
            )
            ax.annotate(
                canvas.literal(rows["gene"].iloc[i]), (folds[i], heights[i]),
                (side * 1.08 * limit, level), ha="left" if side > 0 else "right", va="center",
                fontsize="small", style="italic",
                arrowprops=LEADER | {"relpos": (side < 0, 0.5)},
            )  # fmt: skip
    ax.axhline(-np.log10(SIGNIFICANT), color=canvas.INK, lw=0.6, linestyle=":")
    ax.set(xlim=(-1.55 * limit, 1.55 * limit), ylim=(-0.02 * top, top))
    ax.set(xlabel="log₂ fold change", ylabel="−log₁₀ adjusted p")
    ax.set_title(canvas.literal(title))
    return ax


def enrichment(
    table: pd.DataFrame,
    domain: str | int | None = None,
    *,
    n_terms: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw a bar for each of a domain's best terms in the table of `parcella.enrich`.

    Parameters
    ----------
    table
        From `parcella.enrich`.
    domain
        The domain to show. It is needed if the table holds several.
    n_terms
        The most terms to show. Those that are not significant are grey.
    ax
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> parcella.pl.enrichment(parcella.enrich(adata, gene_sets="human"), "3")
    """
    rows, title = _one_domain(table, domain, {"term", "overlap", "set_size", "padj"})
    rows = rows.nsmallest(n_terms, "padj")
    ax = canvas.chart(ax, (7, 1.2 + 0.34 * len(rows)))
    colours = np.where(rows["padj"] < SIGNIFICANT, canvas.ACCENT, canvas.FAINT)
    bars = ax.barh(range(len(rows)), _significance(rows), 0.7, color=colours)
    overlaps = [f"{row.overlap} of {row.set_size} genes" for row in rows.itertuples()]
    ax.bar_label(bars, overlaps, padding=4, fontsize="small")
    terms = (textwrap.fill(term, 42, max_lines=2, placeholder="…") for term in rows["term"])
    canvas.name_ticks(ax.yaxis, terms)
    ax.axvline(-np.log10(SIGNIFICANT), color=canvas.INK, lw=0.6, linestyle=":")
    ax.margins(x=0.28)
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel="−log₁₀ adjusted p")
    ax.set_title(canvas.literal(title))
    return ax


def _significance(rows: pd.DataFrame) -> np.ndarray:
    return -np.log10(rows["padj"].to_numpy(float).clip(SMALLEST_P))


def _one_domain(
    table: pd.DataFrame, domain: str | int | None, columns: set[str]
) -> tuple[pd.DataFrame, str]:
    if not isinstance(table, pd.DataFrame) or not {"domain", *columns} <= set(table):
        raise InputError(
            f"This figure needs a table with the columns {sorted({'domain', *columns})}."
        )
    labels = table["domain"].astype(str)
    names = list(labels.unique())
    name = names[0] if domain is None and len(names) == 1 else str(domain)
    if name not in names:
        raise InputError(f"Name one of the domains that the table has rows for: {names}.")
    return table[labels == name], domain_title(name)
