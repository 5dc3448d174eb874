"""Aligned sections: the whole stack, and one section over the one before it."""

from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from parcella.adapters.stored import Stored
from parcella.adapters.stored_series import StoredSeries
from parcella.core.arrays import Floats, sample_rows
from parcella.core.errors import InputError
from parcella.pl import canvas
from parcella.pl.drawing import draw
from parcella.pl.scenes import level_scene

MOST_NAMED_LEVELS = 24


def stack(
    adata: AnnData, *, key: str = "domain", stretch: float | None = None, ax: Any = None
) -> Axes:
    """Draw the aligned sections above each other, coloured by domain.

    Parameters
    ----------
    adata
        Sections with domains, after `parcella.align` or stitched as a stack.
    key
        The `obs` column with the domains; an annotation serves too.
    stretch
        How many times z is exaggerated; 1 is true to scale. By default the sections are drawn
        far enough apart to see between them. The axis gives their true z.
    ax
        3-D axes to draw on; by default those of a new figure.

    Returns
    -------
    The axes. `view_init` turns them.

    Examples
    --------
    >>> parcella.pl.stack(study).figure.savefig("stack.png")
    """
    stored, series = Stored(adata, key), StoredSeries.of(adata, key)
    if stretch is not None and not stretch > 0:
        raise InputError(f"stretch must be positive, not {stretch!r}.")
    (ax,) = canvas.panels(ax, 1, (6.5, 6), solid=True)
    if ax.name != "3d":
        raise InputError('The stack needs axes made with projection="3d".')
    names, colours = canvas.key_entries(stored)
    rgba, codes, heights = to_rgba_array(colours), stored.labels.codes, series.heights
    levels, rng = np.argsort(heights), np.random.default_rng(0)
    ax.computed_zorder = False  # the higher section hides the lower
    for level in levels:
        rows = series.levels.rows[level]
        rows = rows[sample_rows(len(rows), 2 * canvas.VECTOR_POINTS // len(levels), rng)]
        style = {"s": min(40, 22_000 / len(rows)), "linewidths": 0, "depthshade": False}
        ax.scatter(*series.points[rows].T, c=rgba[codes[rows]], rasterized=True, **style)
    low, high = series.points.min(axis=0), series.points.max(axis=0)
    spans = high - low
    tall = spans[2] * stretch if stretch else spans[:2].max() * min(1.6, 0.4 * (len(levels) - 1))
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), zlim=(low[2], high[2]))
    ax.set_box_aspect((*spans[:2], tall))
    ax.view_init(elev=20, azim=-70)
    named = levels[:: -(-len(levels) // MOST_NAMED_LEVELS)]
    ticks = canvas.literals(series.title(level).replace(", z = ", "\n") for level in named)
    ax.set_zticks(heights[named], ticks, ha="left", size=8)
    ax.set(xticks=[], yticks=[])
    canvas.legend(ax, names, colours, key)
    ax.get_legend().set_bbox_to_anchor((-0.22, 1))
    return ax


def overlay(
    adata: AnnData, section: str | None = None, *, key: str | None = None, ax: Any = None
) -> Any:
    """Draw a section as small dots over the one before it, to check their alignment.

    Parameters
    ----------
    adata
        Sections after `parcella.align`, or stitched as a stack.
    section
        The section to check; by default each but the first.
    key
        An `obs` column, such as "domain", that colours both sections: a dot then stands out where
        they disagree. By default each section has one colour, which shows the outlines.
    ax
        Axes to draw on, one for each pair; by default those of a new figure.

    Returns
    -------
    The axes or, for several pairs, a list with the axes of each.

    Examples
    --------
    >>> parcella.pl.overlay(study)
    >>> parcella.pl.overlay(study, "151674", key="domain")
    """
    series = StoredSeries.of(adata, key or "domain")
    names, below = series.levels.names, series.previous
    chosen = [upper for upper in below if section is None or names[upper] == str(section)]
    if not chosen:
        raise InputError(f"Section {section!r} lies on no other; {[names[i] for i in below]} do.")
    axes = canvas.panels(ax, len(chosen), (4.2, 4.4))
    if key is None:
        entries = ["below", "above"], [canvas.ACCENT, canvas.CONTRAST]
    else:
        entries = canvas.key_entries(Stored(adata, key))
        codes = Stored(adata, key).labels.codes
    for panel, upper in zip(axes, chosen, strict=True):
        pair = [level_scene(series, level) for level in (below[upper], upper)]
        for side, scene in enumerate(pair):
            own = np.full(len(scene.rows), side) if key is None else codes[scene.rows]
            rgba: Floats = to_rgba_array(entries[1], alpha=1 if side else 0.35)[own]
            # One scale bar is enough.
            scene = scene if side else replace(scene, microns_per_unit=None)
            draw(panel, scene, rgba, image=False, size=0.5 if side else 1.15)
        corners = np.concatenate([scene.bounds for scene in pair])
        low, high = corners.min(axis=0), corners.max(axis=0)
        panel.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
        title = f"{names[upper]} on {names[below[upper]]}\n{series.verdict(upper)}"
        panel.set_title(canvas.literal(title.strip()), size=10)
    canvas.legend(axes[-1], *entries, key or "section")
    return canvas.returned(axes)
