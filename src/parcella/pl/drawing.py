"""Draw one section: its image, its spots in given colours, and a scale bar."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection

from parcella.core.arrays import Floats, Ints
from parcella.pl.annotations import ScaleBar
from parcella.pl.canvas import VECTOR_POINTS
from parcella.pl.rasters import LEAST_DPI, Raster
from parcella.pl.scenes import Picture, Scene

PIXELS_PER_SPOT = 8


def draw(
    ax: Axes, scene: Scene, rgba: Floats, *, image: bool, size: float, most: int = VECTOR_POINTS
) -> None:
    """Draw the scene's spots in the colours `rgba`; 3-D ones on flat axes are seen from above.

    While more than `most` spots are in view, they are one picture and not a shape each.
    """
    if ax.name == "3d":
        _volume(ax, scene, rgba, size)
        return
    low, high = scene.bounds
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    ax.yaxis.set_inverted(not scene.y_up)
    ax.set_axis_off()
    if image and scene.image is not None:
        ax.add_image(tissue := Raster(ax, scene, Scene.sharp_picture))
        tissue.repaint(LEAST_DPI)
    diameter = scene.diameter * size
    if len(rgba) > most:
        ax.add_image(_ManySpots(ax, scene, rgba, diameter, most))
    else:
        ax.add_collection(_discs(ax, scene.points, rgba, diameter), autolim=False)
    if scene.microns_per_unit:
        ax.add_artist(ScaleBar(ax, scene.microns_per_unit))


def _discs(ax: Axes, points: Floats, rgba: Floats, diameter: float) -> EllipseCollection:
    return EllipseCollection(
        diameter, diameter, 0, units="xy", offsets=points[:, :2],
        offset_transform=ax.transData, facecolors=rgba, linewidths=0,
    )  # fmt: skip


class _ManySpots(Raster):
    def __init__(self, ax: Axes, scene: Scene, rgba: Floats, diameter: float, most: int) -> None:
        super().__init__(ax, scene, self._painted)
        self.rgba, self.diameter, self.most = rgba, diameter, most

    def _painted(self, scene: Scene, longest: int) -> Picture:
        pixel = max(scene.longest_side / longest, self.diameter / PIXELS_PER_SPOT)
        pixels, low = spot_pixels(scene, self.rgba, self.diameter, pixel), scene.bounds[0]
        return pixels, low, low + pixel * np.array(pixels.shape[1::-1])

    def draw(self, renderer: Any) -> None:
        self.follow_view()
        if (
            self.scene.window is None
            or (seen := self.scene.in_view(self.diameter)).sum() > self.most
        ):
            super().draw(renderer)
        elif self.get_visible():
            discs = _discs(self.ax, self.scene.points[seen], self.rgba[seen], self.diameter)
            discs.set(figure=self.ax.figure, clip_box=self.ax.bbox)
            discs.axes = self.ax
            discs.draw(renderer)


def spot_pixels(scene: Scene, rgba: Floats, diameter: float, pixel: float) -> np.ndarray:
    """The scene's bounds as an 8-bit RGBA picture."""
    return coloured(nearest_spots(scene, diameter, pixel), rgba)


def coloured(spots: Ints, rgba: Floats) -> np.ndarray:
    # As one number a colour is looked up several times faster. The last is that of no spot.
    colours = np.zeros((len(rgba) + 1, 4), np.uint8)
    colours[:-1] = rgba * 255 + 0.5
    return colours.view(np.uint32).take(spots)[..., None].view(np.uint8)


def nearest_spots(scene: Scene, diameter: float, pixel: float) -> Ints:
    """The spot that each pixel shows, or -1. The time hardly grows with the number of spots."""
    low, high = scene.bounds
    radius = max(1.5, 0.55 * diameter / pixel)
    rim = int(radius)
    width, height = ((high - low) / pixel).astype(int) + 1 + 4 * rim
    seen = np.flatnonzero(scene.in_view(rim * pixel))
    x, y = (((scene.points[seen, i] - low[i]) / pixel + 2 * rim).astype(np.int32) for i in (0, 1))
    spots = np.full(height * width, -1, np.int32)
    spots[y * width + x] = seen
    centres = np.flatnonzero(spots >= 0)
    owners = spots[centres]
    down, across = np.indices((2 * rim + 1,) * 2).reshape(2, -1) - rim
    distances = np.hypot(down, across)
    for step in np.argsort(-distances, kind="stable"):  # the nearer paints over the farther
        if distances[step] <= radius:
            spots[centres + (down[step] * width + across[step])] = owners
    return spots.reshape(height, width)[2 * rim : -2 * rim, 2 * rim : -2 * rim]


def _volume(ax: Any, scene: Scene, rgba: Floats, size: float) -> None:
    seen = np.flatnonzero(scene.in_view())
    shown = np.random.default_rng(0).permutation(seen)[:VECTOR_POINTS]
    if not len(shown):
        ax.set_axis_off()
        return
    points = scene.points[shown]
    area = size**2 * min(30, 60_000 / len(shown))
    ax.scatter(*points.T, c=rgba[shown], s=area, linewidths=0, depthshade=False)
    spans = np.ptp(points, axis=0).clip(scene.diameter)
    low, high = points.min(axis=0), points.min(axis=0) + spans
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), zlim=(low[2], high[2]))
    ax.yaxis.set_inverted(not scene.y_up)
    ax.set_box_aspect(spans, zoom=1.05)
    ax.view_init(elev=40, azim=-70)
    for axis, name, span in zip((ax.xaxis, ax.yaxis, ax.zaxis), "xyz", spans, strict=True):
        microns = scene.microns_per_unit
        axis.set_ticks([])
        axis.set_label_text(f"{name}: {span * microns:,.0f} µm" if microns else name)
        axis.labelpad = -10
