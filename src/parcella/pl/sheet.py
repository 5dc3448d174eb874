"""Many sections as one picture, whose size and cost do not grow faster than their number."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from PIL import Image

from parcella.core.arrays import Floats, Ints
from parcella.pl import canvas, drawing
from parcella.pl.scenes import Scene

LONGEST_INCHES, LARGEST_CELL_INCHES, PIXELS_PER_INCH = 20, 2, 120
#: The parts of a cell's side that hold the section, and its name above it.
MAP, NAME = 0.84, 0.12
SMALLEST_TYPE, LARGEST_TYPE = 3.5, 10


def sheets(n_sections: int, count: int) -> list[Axes]:
    """`count` axes, each with room for all the sections."""
    columns, rows = _grid(n_sections)
    cell = min(LARGEST_CELL_INCHES, LONGEST_INCHES / (columns * canvas.grid_columns(count)))
    return canvas.panels(None, count, (cell * columns, cell * rows))


def draw(
    ax: Axes, shown: list[Scene], colours: Callable[[Ints], Floats], *, image: bool, size: float
) -> None:
    """Fit each section into a square of its own, as seen from above."""
    columns, rows = _grid(len(shown))
    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi / columns
    cell = max(4, round(1.3 * inches * PIXELS_PER_INCH))  # the layout will take up the margins
    sheet = Image.new("RGBA", (columns * cell, rows * cell))
    points = min(LARGEST_TYPE, 1.3 * 72 * NAME * inches)
    for place, scene in enumerate(shown):
        row, column = divmod(place, columns)
        tile = _tile(scene, colours(scene.rows), int(MAP * cell), image, size)
        sheet.paste(tile, (column * cell + (cell - tile.width) // 2, int((row + NAME) * cell)))
        if points >= SMALLEST_TYPE:
            name = canvas.literal(_fitted(scene.name, int(1.3 * 72 * inches / (0.62 * points))))
            style = {"ha": "center", "va": "bottom", "fontsize": points, "in_layout": False}
            ax.text(column + 0.5, row + NAME, name, style)
    ax.imshow(np.asarray(sheet), extent=(0, columns, rows, 0))
    ax.set_axis_off()


def _grid(n_sections: int) -> tuple[int, int]:
    columns = canvas.grid_columns(n_sections)
    return columns, -(-n_sections // columns)


def _tile(scene: Scene, rgba: Floats, longest: int, image: bool, size: float) -> Image.Image:
    low, high = scene.bounds
    pixel = (high - low).max() / longest
    spots = Image.fromarray(drawing.spot_pixels(scene, rgba, scene.diameter * size, pixel))
    tile = Image.new("RGBA", spots.size)
    if image and (picture := scene.picture(longest)):
        pixels, *corners = picture
        start, stop = np.rint((np.array(corners) - low) / pixel).astype(int)
        tile.paste(Image.fromarray(pixels).resize(tuple((stop - start).clip(1))), tuple(start))
    return Image.alpha_composite(tile, spots)


def _fitted(name: str, letters: int) -> str:
    """Long names tend to differ at their ends, so the middle gives way."""
    half = (letters - 1) // 2
    return name if len(name) <= letters else f"{name[:half]}…{name[-half:]}"
