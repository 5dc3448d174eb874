"""Many sections as one picture, whose size does not grow with their number."""

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from PIL import Image, ImageOps

from parcella.core.arrays import Floats, Ints
from parcella.pl import canvas, drawing
from parcella.pl.annotations import outline_colour
from parcella.pl.colourings import Labelling, Shading
from parcella.pl.scenes import Scene
from parcella.pl.style import MapStyle

WIDTH_INCHES, LARGEST_CELL_INCHES, PIXELS_PER_INCH = 20, 2, 120
#: The parts of a cell's side that hold the section, and its name above it.
MAP, NAME = 0.84, 0.12
SMALLEST_TYPE, LETTER_WIDTH = 3.5, 0.62


class Montage:
    """Each section is fitted into a square cell of its own, as seen from above."""

    def __init__(self, shown: list[Scene], n_colourings: int, style: MapStyle) -> None:
        self.shown, self.style = shown, style
        self.columns = min(int(style.ncols or canvas.grid_columns(len(shown))), len(shown))
        self.rows = -(-len(shown) // self.columns)
        cells = max(self.columns, self.rows) * canvas.grid_columns(n_colourings)
        self.inches = min(LARGEST_CELL_INCHES, WIDTH_INCHES / cells)
        size = self.inches * self.columns, self.inches * self.rows
        self.axes = canvas.panels(None, n_colourings, size)

    def draw(self, ax: Axes, colouring: Labelling | Shading, labels: Labelling) -> None:
        cell = max(4, round(self.inches * PIXELS_PER_INCH))
        whole = Image.new("RGBA", (self.columns * cell, self.rows * cell))
        points = min(rcParams["font.size"], 72 * NAME * self.inches)
        letters = int(72 * self.inches / (LETTER_WIDTH * points))
        style = {"ha": "center", "va": "bottom", "fontsize": points, "in_layout": False}
        for place, scene in enumerate(self.shown):
            row, column = divmod(place, self.columns)
            rgba = labels.painted(colouring.rgba(scene.rows), scene, self.style)
            tile = _tile(scene, rgba, labels, int(MAP * cell), self.style)
            whole.paste(tile, (column * cell + (cell - tile.width) // 2, int((row + NAME) * cell)))
            if points >= SMALLEST_TYPE:
                name = canvas.literal(_fitted(scene.name, letters))
                ax.text(column + 0.5, row + NAME, name, style)
        # matplotlib rescales an image in floats, which for the whole would take most of a gigabyte.
        for row, strip in enumerate(np.split(np.asarray(whole), self.rows)):
            ax.imshow(strip, extent=(0, self.columns, row + 1, row), interpolation="none")
        ax.set(xlim=(0, self.columns), ylim=(self.rows, 0))
        ax.set_axis_off()


def _tile(
    scene: Scene, rgba: Floats, labels: Labelling, longest: int, style: MapStyle
) -> Image.Image:
    low, pixel = scene.bounds[0], scene.longest_side / longest
    pixels = drawing.spot_pixels(scene, rgba, scene.diameter * style.magnified(scene), pixel)
    if style.outline:
        _outline(pixels, scene, labels, pixel, style)
    spots = Image.fromarray(pixels)
    tile = Image.new("RGBA", spots.size)
    if style.image and (picture := scene.picture(longest)):
        pixels, *corners = picture
        start, stop = np.rint((np.array(corners) - low) / pixel).astype(int)
        tile.paste(Image.fromarray(pixels).resize(tuple((stop - start).clip(1))), tuple(start))
    tile.alpha_composite(spots)
    return ImageOps.flip(tile) if scene.y_up else tile


def _outline(
    pixels: np.ndarray, scene: Scene, labels: Labelling, pixel: float, style: MapStyle
) -> None:
    """Colour the pixels at which a domain ends. Tracing lines would take far longer."""
    codes: Ints = np.append(labels.codes[scene.rows], -1)
    codes = np.where(labels.is_shown[codes], codes, -1)
    grid = np.pad(codes[drawing.nearest_spots(scene, 2 * scene.diameter, pixel)], 1, "edge")
    own, beside = (
        grid[1:-1, 1:-1],
        (grid[:-2, 1:-1], grid[2:, 1:-1], grid[1:-1, :-2], grid[1:-1, 2:]),
    )
    edge = own > np.minimum.reduce(beside)
    colour = outline_colour(style)
    colours = labels.colours if colour is None else [colour] * len(labels.names)
    pixels[edge] = 255 * to_rgba_array(colours)[own[edge]]


def _fitted(name: str, letters: int) -> str:
    """Long names tend to differ at their ends, so the middle gives way."""
    half = (letters - 1) // 2
    return name if len(name) <= letters else f"{name[:half]}…{name[-half:]}"
