"""Many sections as one picture, whose size does not grow with their number."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from PIL import Image, ImageOps

from parcella.core.arrays import Floats, Ints
from parcella.pl import canvas, drawing
from parcella.pl.scenes import Scene

WIDTH_INCHES, LARGEST_CELL_INCHES, PIXELS_PER_INCH = 20, 2, 120
#: The parts of a cell's side that hold the section, and its name above it.
MAP, NAME = 0.84, 0.12
SMALLEST_TYPE, LARGEST_TYPE, LETTER_WIDTH = 3.5, 10, 0.62


class Montage:
    """Each section is fitted into a square cell of its own, as seen from above."""

    def __init__(self, shown: list[Scene], n_measures: int) -> None:
        self.shown, self.columns = shown, canvas.grid_columns(len(shown))
        self.rows = -(-len(shown) // self.columns)
        across = self.columns * canvas.grid_columns(n_measures)
        self.inches = min(LARGEST_CELL_INCHES, WIDTH_INCHES / across)
        size = self.inches * self.columns, self.inches * self.rows
        self.axes = canvas.panels(None, n_measures, size)

    def draw(
        self, ax: Axes, colours: Callable[[Ints], Floats], *, image: bool, size: float
    ) -> None:
        cell = max(4, round(self.inches * PIXELS_PER_INCH))
        whole = Image.new("RGBA", (self.columns * cell, self.rows * cell))
        points = min(LARGEST_TYPE, 72 * NAME * self.inches)
        letters = int(72 * self.inches / (LETTER_WIDTH * points))
        style = {"ha": "center", "va": "bottom", "fontsize": points, "in_layout": False}
        for place, scene in enumerate(self.shown):
            row, column = divmod(place, self.columns)
            tile = _tile(scene, colours(scene.rows), int(MAP * cell), image, size)
            whole.paste(tile, (column * cell + (cell - tile.width) // 2, int((row + NAME) * cell)))
            if points >= SMALLEST_TYPE:
                name = canvas.literal(_fitted(scene.name, letters))
                ax.text(column + 0.5, row + NAME, name, style)
        # matplotlib rescales an image in floats, which for the whole would take most of a gigabyte.
        for row, strip in enumerate(np.split(np.asarray(whole), self.rows)):
            ax.imshow(strip, extent=(0, self.columns, row + 1, row), interpolation="none")
        ax.set(xlim=(0, self.columns), ylim=(self.rows, 0))
        ax.set_axis_off()


def _tile(scene: Scene, rgba: Floats, longest: int, image: bool, size: float) -> Image.Image:
    low, high = scene.bounds
    pixel = (high - low).max() / longest
    spots = Image.fromarray(drawing.spot_pixels(scene, rgba, scene.diameter * size, pixel))
    tile = Image.new("RGBA", spots.size)
    if image and (picture := scene.picture(longest)):
        pixels, *corners = picture
        start, stop = np.rint((np.array(corners) - low) / pixel).astype(int)
        tile.paste(Image.fromarray(pixels).resize(tuple((stop - start).clip(1))), tuple(start))
    tile.alpha_composite(spots)
    return ImageOps.flip(tile) if scene.y_up else tile


def _fitted(name: str, letters: int) -> str:
    """Long names tend to differ at their ends, so the middle gives way."""
    half = (letters - 1) // 2
    return name if len(name) <= letters else f"{name[:half]}…{name[-half:]}"
