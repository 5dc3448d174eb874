"""Draw one section: its image, its spots in given colours, and a scale bar."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnchoredOffsetbox, AuxTransformBox, TextArea, VPacker
from scipy import ndimage

from parcella.core.arrays import Floats
from parcella.pl.canvas import INK, VECTOR_POINTS
from parcella.pl.scenes import Scene

RASTER_PIXELS = 1_600
PIXELS_PER_SPOT = 3


def draw(ax: Axes, scene: Scene, rgba: Floats, *, image: bool, size: float) -> None:
    """Draw the scene's spots in the colours `rgba`; 3-D ones on flat axes are seen from above."""
    if ax.name == "3d":
        _volume(ax, scene, rgba, size)
        return
    if image and (picture := scene.picture(RASTER_PIXELS)):
        pixels, start, stop = picture
        ax.imshow(pixels, extent=(start[0], stop[0], stop[1], start[1]))
    low, high = scene.bounds
    diameter = scene.diameter * size
    if len(rgba) > VECTOR_POINTS:
        _raster(ax, scene, rgba, diameter)
    else:
        discs = EllipseCollection(
            diameter, diameter, 0, units="xy", offsets=scene.points[:, :2],
            offset_transform=ax.transData, facecolors=rgba, linewidths=0,
        )  # fmt: skip
        ax.add_collection(discs, autolim=False)
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    ax.yaxis.set_inverted(not scene.y_up)
    ax.set_axis_off()
    if scene.microns_per_unit:
        _scale_bar(ax, (high - low)[0], scene.microns_per_unit)


def _raster(ax: Axes, scene: Scene, rgba: Floats, diameter: float) -> None:
    low, high = scene.bounds
    pixel = max((high - low).max() / RASTER_PIXELS, diameter / PIXELS_PER_SPOT)
    pixels = spot_pixels(scene, rgba, diameter, pixel)
    right, bottom = low + pixel * np.array(pixels.shape[1::-1])
    ax.imshow(pixels, extent=(low[0], right, bottom, low[1]))


def spot_pixels(scene: Scene, rgba: Floats, diameter: float, pixel: float) -> np.ndarray:
    """Give each pixel its nearest spot's colour: the time hardly grows with the number of spots."""
    low, high = scene.bounds
    width, height = ((high - low) // pixel).astype(int) + 1
    columns, rows = ((scene.points[:, :2] - low) // pixel).astype(int).T
    spots = np.full((height, width), -1, dtype=np.int32)
    spots[rows, columns] = np.arange(len(rgba))
    gaps, nearest = ndimage.distance_transform_edt(spots < 0, return_indices=True)
    pixels = (rgba * 255).round().astype(np.uint8).take(spots[tuple(nearest)], axis=0)
    pixels[gaps > max(1, 0.6 * diameter / pixel), 3] = 0
    return pixels


def _volume(ax: Any, scene: Scene, rgba: Floats, size: float) -> None:
    shown = np.random.default_rng(0).permutation(len(rgba))[:VECTOR_POINTS]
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


def _scale_bar(ax: Axes, width: float, microns_per_unit: float) -> None:
    """A round length of at most a quarter of the width, under the map, where it hides nothing."""
    most = width * microns_per_unit / 4
    power = 10 ** np.floor(np.log10(most))
    microns = power * max(step for step in (1, 2, 5) if step * power <= most)
    bar = AuxTransformBox(ax.transData)
    line = Line2D([0, microns / microns_per_unit], [0, 0], color=INK, lw=2.5, solid_capstyle="butt")
    bar.add_artist(line)
    text = f"{microns / 1000:g} mm" if microns >= 1000 else f"{microns:g} µm"
    box = VPacker(children=[bar, TextArea(text, textprops={"size": 8})], align="center", sep=4)
    corner: dict[str, Any] = {"bbox_to_anchor": (0, 0), "bbox_transform": ax.transAxes}
    ax.add_artist(AnchoredOffsetbox("upper left", child=box, pad=0, frameon=False, **corner))
