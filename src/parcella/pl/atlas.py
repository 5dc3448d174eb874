"""Grids of maps: a panel for each section and measure, with one colour scale for a measure."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, TwoSlopeNorm

from parcella.adapters.stored import Stored
from parcella.core.progress import step
from parcella.pl import canvas, drawing
from parcella.pl.measures import Measure, colour_range
from parcella.pl.scenes import Scene, scenes


def map_panels(ax: Any, shown: list[Scene], n_measures: int = 1) -> list[Axes]:
    """Axes shaped like the sections. With several of both, each measure has a row."""
    spans = np.array([high - low for low, high in (scene.bounds for scene in shown)])
    tallness = float(np.median(spans[:, 1] / spans[:, 0]).clip(0.4, 2))
    count = len(shown) * n_measures
    width = (5 if count == 1 else 3.4) / np.sqrt(tallness)
    solid = any(scene.points.shape[1] == 3 for scene in shown)
    columns = len(shown) if min(len(shown), n_measures) > 1 else 0
    return canvas.panels(ax, count, (width, width * tallness), columns=columns, solid=solid)


@step("Drawing maps")
def map_measures(
    stored: Stored,
    measures: list[Measure],
    *,
    section: str | None = None,
    image: bool = True,
    size: float = 1.0,
    ax: Any = None,
) -> Any:
    shown = scenes(stored, section)
    axes = map_panels(ax, shown, len(measures))
    several = len(stored.sections.categories) > 1
    for i, measure in enumerate(measures):
        low, high = measure.span or colour_range(measure.values)
        scale = ScalarMappable(Normalize(low, high), canvas.SHADES)
        if low < 0 < high and measure.signed:
            scale = ScalarMappable(TwoSlopeNorm(0, low, high), canvas.SIGNED_SHADES)
        row = axes[i * len(shown) : (i + 1) * len(shown)]
        for panel, scene in zip(row, shown, strict=True):
            rgba = scale.to_rgba(measure.values[scene.rows])
            drawing.draw(panel, scene, rgba, image=image, size=size)
            panel.set_title(canvas.literal(scene.name if several else measure.name), fontsize=11)
        label = measure.unit
        if several:
            label = f"{measure.name} ({label})" if label else measure.name
        beyond = int((measure.values < low).any()) + 2 * int((measure.values > high).any())
        extend = ("neither", "min", "max", "both")[beyond]
        canvas.colour_bar(scale, row, label, extend=extend)
    return canvas.returned(axes)
