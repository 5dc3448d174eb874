"""Axes, legends and text in the one style that all the figures share."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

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


class EditableFigure(Figure):
    """Its text stays text in a vector file, where matplotlib would by default draw the letters."""

    def savefig(self, fname: Any, **options: Any) -> None:
        settings: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}
        # PdfPages embeds its fonts when it is closed, and must find the same settings then.
        with plt.rc_context({} if hasattr(fname, "attach_note") else settings):
            super().savefig(fname, **options)


def literal(text: object) -> str:
    """A user's name for something, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


def literals(texts: Iterable[object]) -> list[str]:
    return [literal(text) for text in texts]


def chart(ax: Axes | None, size: tuple[float, float] = (5, 3.6)) -> Axes:
    """The given axes, or those of a new figure, without the top and right frame."""
    if ax is None:
        ax = _figure(np.minimum(np.multiply(size, _magnified()), LONGEST_INCHES)).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _figure(size: Any, layout: str = "constrained") -> Figure:
    return plt.figure(figsize=size, layout=layout, FigureClass=EditableFigure)


def _magnified() -> float:
    """Larger type needs a larger figure."""
    return max(1, plt.rcParams["font.size"] / 10)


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
    columns = min(int(columns), count) or grid_columns(count)
    rows = -(-count // columns)
    width, height = columns * size[0], rows * size[1]
    shrink = min(1, LONGEST_INCHES / max(width, height))
    margins = _magnified() * np.array([1, 0.3])
    figure = _figure(shrink * np.array([width, height]) + margins, "compressed")
    projection = "3d" if solid else None
    return [figure.add_subplot(rows, columns, i + 1, projection=projection) for i in range(count)]


def returned(axes: Sequence[Axes]) -> Any:
    """One panel as itself, several as a list."""
    return axes[0] if len(axes) == 1 else list(axes)


def top_right(axes: Sequence[Axes]) -> Axes:
    """The panel that a key stands beside."""
    boxes = {ax: ax.get_position(original=True) for ax in axes}
    return max(axes, key=lambda ax: (round(boxes[ax].x1, 3), boxes[ax].y1))


def add_titles(
    axes: Sequence[Axes], usual: Sequence[str], given: str | Sequence[str] | None
) -> None:
    """One title over several panels heads the figure. An empty one removes the usual titles."""
    if not isinstance(given, str):
        titles = usual if given is None else given
    elif given and len(axes) > 1:
        titles = usual
        axes[0].figure.suptitle(literal(given))
    else:
        titles = [given] * len(axes)
    if len(titles) != len(axes):
        raise InputError(f"This figure has {len(axes)} panels, but title holds {len(titles)}.")
    for ax, title in zip(axes, titles, strict=True):
        if title:
            ax.set_title(literal(title), y=1)  # placed by itself, it would measure every tick


def legend(ax: Axes, names: Sequence[str], colours: Sequence[str], title: str) -> None:
    """A key of coloured dots to the right of the axes."""
    if (unlisted := len(names) - LEGEND_ENTRIES + 1) > 1:
        names = [*names[: LEGEND_ENTRIES - 1], f"and {unlisted:,} more"]
        colours = [*colours[: LEGEND_ENTRIES - 1], "none"]
    size = 0.8 * plt.rcParams["font.size"]
    ax.legend(
        [Line2D([], [], marker="o", markersize=size, linestyle="", color=c) for c in colours],
        literals(names),
        title=literal(title),
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=max(1, -(-len(names) // LEGEND_ROWS)),
        frameon=False,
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
