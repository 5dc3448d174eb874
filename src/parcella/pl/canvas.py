"""Axes, legends and text in the one style that all the figures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.lines import Line2D

from parcella.adapters.palette import stored_colours
from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.pl.measures import RAMP
from parcella.pl.scenes import UNLABELLED

INK, FAINT, ACCENT, CONTRAST = "#1d2330", "#c4c7cc", "#2f6fc4", "#d1393e"
SHADES = LinearSegmentedColormap.from_list("parcella", RAMP).with_extremes(bad=UNLABELLED)
SIGNED_SHADES = plt.get_cmap("RdBu_r").with_extremes(bad=UNLABELLED)
LEGEND_ROWS, LEGEND_ENTRIES = 16, 64
LONGEST_INCHES = 32
# Beyond this many points, a vector file holds them as one picture; text and lines stay vectors.
VECTOR_POINTS = 30_000


def literal(text: object) -> str:
    """A user's name for something, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def literals(texts: Iterable[object]) -> list[str]:
    return [literal(text) for text in texts]


def chart(ax: Axes | None, size: tuple[float, float] = (5, 3.6)) -> Axes:
    """The given axes, or those of a new figure, without the top and right frame."""
    if ax is None:
        _, ax = plt.subplots(figsize=np.minimum(size, LONGEST_INCHES), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def grid_columns(count: int) -> int:
    return count if count <= 3 else int(np.ceil(np.sqrt(count)))


def panels(
    ax: Any, count: int, size: tuple[float, float], *, columns: int = 0, solid: bool = False
) -> list[Axes]:
    """`count` axes: the given ones, or a new grid, of 3-D axes if `solid`."""
    if ax is not None:
        given = list(np.ravel(ax))
        if len(given) != count:
            raise InputError(f"This figure has {count} panels, but ax holds {len(given)}.")
        return given
    columns = columns or grid_columns(count)
    rows = -(-count // columns)
    width, height = columns * size[0], rows * size[1]
    shrink = min(1, LONGEST_INCHES / max(width, height))
    figure = plt.figure(figsize=(shrink * width + 1, shrink * height + 0.3), layout="compressed")
    projection = "3d" if solid else None
    return [figure.add_subplot(rows, columns, i + 1, projection=projection) for i in range(count)]


def returned(axes: Sequence[Axes]) -> Any:
    """One panel as itself, several as a list."""
    return axes[0] if len(axes) == 1 else list(axes)


def key_entries(stored: Stored) -> tuple[list[str], list[str]]:
    """Names and colours by label code. The last serves the code -1, if any spot has it."""
    names, colours = list(stored.labels.categories), stored_colours(stored)
    if stored.labels.isna().any():
        return [*names, "unlabelled"], [*colours, UNLABELLED]
    return names, colours


def legend(ax: Axes, names: Sequence[str], colours: Sequence[str], title: str) -> None:
    """A key of coloured dots to the right of the axes."""
    if (unlisted := len(names) - LEGEND_ENTRIES + 1) > 1:
        names = [*names[: LEGEND_ENTRIES - 1], f"and {unlisted:,} more"]
        colours = [*colours[: LEGEND_ENTRIES - 1], "none"]
    ax.legend(
        [Line2D([], [], marker="o", markersize=8, linestyle="", color=c) for c in colours],
        literals(names),
        title=literal(title),
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=max(1, -(-len(names) // LEGEND_ROWS)),
        frameon=False,
        fontsize=9,
        handletextpad=0.2,
        columnspacing=0.8,
        labelspacing=0.35,
    )


def name_ticks(axis: Axis, names: Iterable[object], **style: Any) -> None:
    """A tick for each name, at 0, 1, 2 and so on. Long names under a chart are slanted."""
    labels = literals(names)
    if axis.axis_name == "x" and max(map(len, labels)) > 3:  # type: ignore[attr-defined]
        style |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(range(len(labels)), labels, **style)


def colour_bar(scale: Any, ax: Any, label: str, **options: Any) -> None:
    """A slim colour scale beside one or several axes."""
    figure = np.ravel(ax)[0].figure
    bar = figure.colorbar(scale, ax=ax, label=literal(label), shrink=0.6, pad=0.03, **options)
    bar.ax.set_yscale("linear")  # also where the two sides of zero have their own slopes
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize=9)
