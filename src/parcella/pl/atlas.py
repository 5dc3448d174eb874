"""Grids of maps: a panel for each section and measure, with one colour scale for a measure."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, TwoSlopeNorm, to_rgba_array

from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats, Ints
from parcella.core.progress import step
from parcella.pl import canvas, drawing
from parcella.pl.measures import Measure, colour_range
from parcella.pl.montage import Montage
from parcella.pl.scenes import scenes

# matplotlib's layout slows faster than its axes grow in number. Beyond this many, the sections
# of a measure share one axes.
MOST_PANELS = 64


class Atlas:
    """The axes of a grid of maps. `rows[measure][section]` is where that map is drawn."""

    def __init__(
        self,
        stored: Stored,
        n_measures: int,
        *,
        section: str | None = None,
        image: bool = True,
        size: float = 1.0,
        ax: Any = None,
    ) -> None:
        self.stored, self.shown, self.own_figure = stored, scenes(stored, section), ax is None
        self.style: dict[str, Any] = {"image": image, "size": size}
        self.several, n = len(stored.sections.categories) > 1, len(self.shown)
        crowded = ax is None and n > 1 and n * n_measures > MOST_PANELS
        self.montage = Montage(self.shown, n_measures) if crowded else None
        if self.montage:
            self.rows = [[one] * n for one in self.montage.axes]
        else:
            axes = self._panels(ax, n_measures)
            self.rows = [axes[start : start + n] for start in range(0, len(axes), n)]

    @step("Drawing maps")
    def domains(self) -> Any:
        (row,), codes = self.rows, self.stored.labels.codes
        names, colours = canvas.key_entries(self.stored)
        rgba = to_rgba_array(colours)
        self._draw(row, lambda rows: rgba[codes[rows]], "")
        top_right = canvas.grid_columns(len(row)) - 1 if self.own_figure else -1
        canvas.legend(row[top_right], names, colours, self.stored.key)
        return canvas.returned(row)

    @step("Drawing maps")
    def measures(self, measures: list[Measure]) -> Any:
        for row, measure in zip(self.rows, measures, strict=True):
            self._measure(row, measure)
        return canvas.returned([panel for row in self.rows for panel in row])

    def _measure(self, row: list[Axes], measure: Measure) -> None:
        low, high = measure.span or colour_range(measure.values)
        scale = ScalarMappable(Normalize(low, high), canvas.SHADES)
        if low < 0 < high and measure.signed:
            scale = ScalarMappable(TwoSlopeNorm(0, low, high), canvas.SIGNED_SHADES)
        self._draw(row, lambda rows: scale.to_rgba(measure.values[rows]), measure.name)
        label = measure.unit
        if self.several:
            label = f"{measure.name} ({label})" if label else measure.name
        if measure.gaps and np.isnan(measure.values).any():
            label += f"\ngrey: {measure.gaps}"
        beyond = int((measure.values < low).any()) + 2 * int((measure.values > high).any())
        extend = ("neither", "min", "max", "both")[beyond]
        canvas.colour_bar(scale, list(dict.fromkeys(row)), label, extend=extend)

    def _draw(self, row: list[Axes], colours: Callable[[Ints], Floats], title: str) -> None:
        if self.montage:
            self.montage.draw(row[0], colours, **self.style)
            row[0].set_title(canvas.literal(title), fontsize=11)
            return
        for panel, scene in zip(row, self.shown, strict=True):
            drawing.draw(panel, scene, colours(scene.rows), **self.style)
            if name := scene.name if self.several else title:
                panel.set_title(canvas.literal(name), fontsize=11)

    def _panels(self, ax: Any, n_measures: int) -> list[Axes]:
        """Axes shaped like the sections. With several of both, each measure has a row."""
        spans = np.array([high - low for low, high in (scene.bounds for scene in self.shown)])
        tallness = float(np.median(spans[:, 1] / spans[:, 0]).clip(0.4, 2))
        count = len(self.shown) * n_measures
        width = (5 if count == 1 else 3.4) / np.sqrt(tallness)
        solid = any(scene.points.shape[1] == 3 for scene in self.shown)
        columns = len(self.shown) if min(len(self.shown), n_measures) > 1 else 0
        return canvas.panels(ax, count, (width, width * tallness), columns=columns, solid=solid)


def map_measures(stored: Stored, measures: list[Measure], **options: Any) -> Any:
    return Atlas(stored, len(measures), **options).measures(measures)
