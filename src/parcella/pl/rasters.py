"""Pictures that are painted for the part of a map that is in view, so that a zoom stays sharp."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from PIL import Image

from parcella.pl.scenes import Picture, Scene

LEAST_DPI, MOST_PIXELS = 300, 4_000

Painter = Callable[[Scene, int], Picture | None]


class Raster(AxesImage):
    """`paint` gives the picture of a scene's bounds, with at most so many pixels along a side."""

    def __init__(self, ax: Axes, scene: Scene, paint: Painter) -> None:
        super().__init__(ax, interpolation="none", origin="upper")
        self.ax, self.scene, self.paint = ax, scene, paint
        self.longest = 0
        self.picture: Picture | None = None
        self.on_screen: Image.Image | None = None
        self.set_data(np.zeros((1, 1, 4), np.uint8))
        self.set_clip_path(ax.patch)
        self.set_in_layout(False)

    def follow_view(self) -> None:
        low, high = np.sort([self.ax.get_xlim(), self.ax.get_ylim()]).T
        if not np.array_equal([low, high], self.scene.bounds):
            self.scene, self.longest = replace(self.scene, window=(low, high)), 0

    def repaint(self, dpi: float) -> None:
        inches = max(self.ax.bbox.size) / self.ax.figure.dpi
        wanted = min(int(inches * dpi), MOST_PIXELS)
        if self.longest >= 0.9 * wanted:  # the layout still moves the axes a little
            return
        self.picture, self.longest, self.on_screen = self.paint(self.scene, wanted), wanted, None
        if self.picture is not None:
            pixels, start, stop = self.picture
            self.set_data(pixels)
            self.set_extent((start[0], stop[0], stop[1], start[1]))

    def draw(self, renderer: Any) -> None:
        self.follow_view()
        self.repaint(max(self.ax.figure.dpi * renderer.get_image_magnification(), LEAST_DPI))
        if self.picture is None or not self.get_visible():
            return
        pixels, *corners = self.picture
        start, stop = self.ax.transData.transform(corners).round().astype(int)
        size = tuple(np.abs(stop - start).clip(1).tolist())
        is_vector = renderer.option_scale_image() or renderer.get_image_magnification() != 1
        if is_vector or self.get_alpha() is not None or max(size) > MOST_PIXELS:
            super().draw(renderer)
            return
        # Pillow brings it to the screen's size many times faster than matplotlib.
        if self.on_screen is None or self.on_screen.size != size:
            resized = Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR)
            self.on_screen = resized.convert("RGBA")
        across, up = np.where(stop < start, -1, 1)
        context = renderer.new_gc()
        context.set_clip_rectangle(self.ax.bbox)
        upright = np.ascontiguousarray(np.asarray(self.on_screen)[::up, ::across])
        renderer.draw_image(context, *np.minimum(start, stop), upright)
        context.restore()
