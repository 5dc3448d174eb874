"""Grids of maps: a panel for each section and colouring, with one key for a colouring."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.pl import annotations, canvas, drawing
from parcella.pl.colourings import Labelling, Shading
from parcella.pl.measures import Measure
from parcella.pl.montage import Montage
from parcella.pl.scenes import Scene, scenes
from parcella.pl.style import MapStyle

# matplotlib's layout slows faster than its axes grow in number. Beyond this many, the sections
# of a colouring share one axes.
MOST_PANELS = 64

#: What colours the spots, and the labels whose groups and outlines apply to it.
Layer = tuple[Labelling | Shading, Labelling]


def map_labels(columns: Sequence[Stored], style: MapStyle) -> Any:
    """`groups` and a palette without names are those of the first column."""
    first, *others = columns
    labellings = [Labelling.of(first, style)]
    named = style.palette if isinstance(style.palette, Mapping) else None
    for stored in others:
        earlier = {n: c for own in labellings for n, c in zip(own.names, own.colours, strict=True)}
        labellings.append(Labelling.of(stored, replace(style, groups=None, palette=named), earlier))
    masks = labellings if style.groups is None else labellings[:1] * len(labellings)
    return draw_maps(first, list(zip(labellings, masks, strict=True)), style)


def map_measures(stored: Stored, measures: list[Measure], **options: Any) -> Any:
    style, several = MapStyle.of(options), len(stored.sections.categories) > 1
    of_labels = style.palette if isinstance(style.palette, Mapping) else None
    labels = Labelling.of(stored, replace(style, palette=of_labels))
    named_in_key = several or style.title is not None
    layers = [(Shading(each, style, named_in_key=named_in_key), labels) for each in measures]
    return draw_maps(stored, layers, style)


def cropped(shown: list[Scene], style: MapStyle) -> list[Scene]:
    if (window := style.window()) is None:
        return shown
    cut = [replace(scene, window=window) for scene in shown]
    if not any(scene.in_view().any() for scene in cut):
        (left, top), (right, bottom) = shown[0].bounds
        raise InputError(
            f"No spot lies within crop. It is (left, right, top, bottom), and all of "
            f"{shown[0].name!r} is ({left:g}, {right:g}, {top:g}, {bottom:g})."
        )
    return cut


@step("Drawing maps")
def draw_maps(stored: Stored, layers: Sequence[Layer], style: MapStyle) -> Any:
    shown = cropped(scenes(stored, style.section), style)
    n, by_section = len(shown), len(stored.sections.categories) > 1
    if style.ax is None and n > 1 and n * len(layers) > MOST_PANELS:
        montage = Montage(shown, len(layers), style)
        rows = [[one] * n for one in montage.axes]
        for one, (colouring, labels) in zip(montage.axes, layers, strict=True):
            montage.draw(one, colouring, labels)
        axes, titles = montage.axes, [_title(each, layers) for each, _ in layers]
        by_name = False
    else:
        columns = style.ncols or (n if min(n, len(layers)) > 1 else 0)
        axes = _panels(shown, n * len(layers), columns, style)
        rows = [axes[start : start + n] for start in range(0, len(axes), n)]
        for row, layer in zip(rows, layers, strict=True):
            for panel, scene in zip(row, shown, strict=True):
                _panel(panel, scene, layer, style, canvas.VECTOR_POINTS // len(axes))
        titles = [s.name if by_section else _title(c, layers) for c, _ in layers for s in shown]
        by_name = style.legend == "on data"
    canvas.add_titles(axes, titles, style.title)
    for row, (colouring, _) in zip(rows, layers, strict=True):
        if style.legend and not (by_name and isinstance(colouring, Labelling)):
            colouring.add_key(row)
    return canvas.returned([panel for row in rows for panel in row])


def _panel(ax: Axes, scene: Scene, layer: Layer, style: MapStyle, most: int) -> None:
    colouring, labels = layer
    rgba = labels.painted(colouring.rgba(scene.rows), scene, style)
    drawing.draw(ax, scene, rgba, image=style.image, size=style.magnified(scene), most=most)
    if style.outline:
        annotations.add_outlines(ax, scene, labels, style)
    if style.legend == "on data":
        annotations.add_names(ax, scene, colouring if isinstance(colouring, Labelling) else labels)


def _title(colouring: Labelling | Shading, layers: Sequence[Layer]) -> str:
    """A lone labelling is named by its legend."""
    return "" if isinstance(colouring, Labelling) and len(layers) == 1 else colouring.title


def _panels(shown: list[Scene], count: int, columns: int, style: MapStyle) -> list[Axes]:
    """Axes shaped like the sections. Outlines need flat ones, which show a volume from above."""
    spans = np.array([high - low for low, high in (scene.bounds for scene in shown)])
    tallness = float(np.median(spans[:, 1] / spans[:, 0]).clip(0.4, 2))
    width = (5 if count == 1 else 3.4) / np.sqrt(tallness)
    solid = any(scene.points.shape[1] == 3 for scene in shown) and not style.outline
    return canvas.panels(style.ax, count, (width, width * tallness), columns=columns, solid=solid)
