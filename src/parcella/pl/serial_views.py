"""Aligned sections: the whole stack, and one section over the one before it."""

from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from parcella.adapters.stored import Stored
from parcella.adapters.stored_series import StoredSeries
from parcella.core.arrays import sample_rows
from parcella.core.errors import InputError
from parcella.pl import canvas
from parcella.pl.annotations import OUTLINE_POINTS, add_outlines, outline_rings
from parcella.pl.atlas import cropped
from parcella.pl.colourings import Labelling
from parcella.pl.drawing import draw
from parcella.pl.scenes import level_scene
from parcella.pl.style import MapStyle

MOST_NAMED_LEVELS = 24


def stack(
    adata: AnnData, *, key: str = "domain", stretch: float | None = None, **options: Any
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
    **options
        Those of `parcella.pl.domains`, except that there is no image and every section is drawn.
        `ax` must be 3-D, and `crop` is in the aligned coordinates.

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
    style = MapStyle.of(options)
    ax: Any = canvas.panels(style.ax, 1, (6.5, 6), solid=True)[0]
    if ax.name != "3d":
        raise InputError('The stack needs axes made with projection="3d".')
    labels, heights = Labelling.of(stored, style), series.heights
    levels, rng = np.argsort(heights), np.random.default_rng(0)
    shown = cropped([level_scene(series, level) for level in levels], style)
    ax.computed_zorder = False  # the higher section hides the lower
    for level, scene in zip(levels, shown, strict=True):
        seen = np.flatnonzero(scene.in_view())
        seen = seen[sample_rows(len(seen), 2 * canvas.VECTOR_POINTS // len(levels), rng)]
        rgba = labels.painted(labels.rgba(scene.rows), scene, style)[seen]
        dots = {"s": style.size**2 * min(40, 22_000 / max(len(seen), 1)), "linewidths": 0}
        dots |= {"depthshade": False, "rasterized": True, "zorder": 2}
        ax.scatter(*series.points[scene.rows[seen]].T, c=rgba, **dots)
        for ring, colour in outline_rings(scene, labels, style) if style.outline else ():
            inside = ring.clip(*scene.bounds).T
            ax.plot(*inside, heights[level], color=colour, lw=OUTLINE_POINTS, zorder=2)
    low, high = series.points.min(axis=0), series.points.max(axis=0)
    if window := style.window():
        low[:2], high[:2] = window
    spans = high - low
    tall = spans[2] * stretch if stretch else spans[:2].max() * min(1.6, 0.4 * (len(levels) - 1))
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), zlim=(low[2], high[2]))
    ax.set_box_aspect((*spans[:2], tall))
    ax.view_init(elev=20, azim=-70)
    named = levels[:: -(-len(levels) // MOST_NAMED_LEVELS)]
    ticks = canvas.literals(series.title(level).replace(", z = ", "\n") for level in named)
    ax.set_zticks(heights[named], ticks, ha="left", size="small")
    ax.set(xticks=[], yticks=[])
    canvas.add_titles([ax], [""], style.title)
    if style.legend:
        labels.add_key([ax])
        ax.get_legend().set_bbox_to_anchor((-0.22, 1))
    return ax


def overlay(
    adata: AnnData, section: str | None = None, *, key: str | None = None, **options: Any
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
    **options
        Those of `parcella.pl.domains`, except that there is no image. `outline` is that of the
        section below, and `crop` is in the aligned coordinates.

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
    style = MapStyle.of(options)
    labels = Labelling.of(Stored(adata, key), style) if key else None
    sides = {"below": canvas.ACCENT, "above": canvas.CONTRAST}
    sides |= {} if key else style.label_colours(list(sides))
    pairs = cropped(
        [level_scene(series, i) for upper in chosen for i in (below[upper], upper)], style
    )
    axes = canvas.panels(style.ax, len(chosen), (4.2, 4.4), columns=style.ncols or 0)
    for panel, lower, upper in zip(axes, pairs[::2], pairs[1::2], strict=True):
        for side, scene in enumerate((lower, upper)):
            own = labels or _one_side(adata.n_obs, side, sides)
            rgba = own.painted(own.rgba(scene.rows), scene, style)
            rgba[:, 3] *= 1 if side else 0.35
            # One scale bar is enough.
            scene = scene if side else replace(scene, microns_per_unit=None)
            size, most = style.size * (0.5 if side else 1.15), canvas.VECTOR_POINTS // len(axes)
            draw(panel, scene, rgba, image=False, size=size, most=most)
            if style.outline and not side:
                add_outlines(panel, scene, own, style)
        corners = np.concatenate([lower.bounds, upper.bounds])
        low, high = corners.min(axis=0), corners.max(axis=0)
        panel.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
    titles = [f"{names[i]} on {names[below[i]]}\n{series.verdict(i)}".strip() for i in chosen]
    canvas.add_titles(axes, titles, style.title)
    for panel in axes:
        panel.title.set_fontsize("medium")
    if style.legend:
        own.add_key(axes)
    return canvas.returned(axes)


def _one_side(n_spots: int, side: int, sides: dict[str, str]) -> Labelling:
    names = list(sides)[:2]
    colours = [sides[name] for name in names]
    return Labelling("section", np.broadcast_to(side, n_spots), names, colours, names)
