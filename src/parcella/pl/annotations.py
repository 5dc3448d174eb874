"""What is drawn over the spots of a map: the domains' outlines and names, and the scale bar."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnchoredOffsetbox, AuxTransformBox, TextArea, VPacker
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, sample_rows
from parcella.graphs.neighbours import rows_by_group
from parcella.pl.canvas import INK, literal
from parcella.pl.colourings import Labelling
from parcella.pl.scenes import Scene
from parcella.pl.style import MapStyle

OUTLINE_POINTS = 0.8
#: In spots' diameters: how far past a crop the outlines are traced, so that none closes in view.
PAST_THE_EDGE = 4
#: As shares of the map's side: rings that would be mere specks, and the room that a name needs.
SHORTEST_RING, SHORTEST_HOLE, NAME_ROOM = 0.03, 0.3, (0.25, 0.08)
PLACING_SPOTS = 5_000


class ScaleBar(AnchoredOffsetbox):
    """A round length of at most a quarter of the view, under the map, where it hides nothing."""

    def __init__(self, ax: Axes, microns_per_unit: float) -> None:
        self.microns_per_unit = microns_per_unit
        self.line = Line2D([], [], color=INK, lw=2.5, solid_capstyle="butt")
        self.length = TextArea("", textprops={"size": "small"})
        bar = AuxTransformBox(ax.transData)
        bar.add_artist(self.line)
        box = VPacker(children=[bar, self.length], align="center", sep=4)
        corner: dict[str, Any] = {"bbox_to_anchor": (0, 0), "bbox_transform": ax.transAxes}
        super().__init__("upper left", child=box, pad=0, frameon=False, **corner)
        ax.callbacks.connect("xlim_changed", self.fit)
        self.fit(ax)

    def fit(self, ax: Axes) -> None:
        most = np.ptp(ax.get_xlim()) * self.microns_per_unit / 4
        power = 10 ** np.floor(np.log10(most))
        microns = power * max(step for step in (1, 2, 5) if step * power <= most)
        self.line.set_data([0, microns / self.microns_per_unit], [0, 0])
        self.length.set_text(f"{microns / 1000:g} mm" if microns >= 1000 else f"{microns:g} µm")


def outline_rings(scene: Scene, labels: Labelling, style: MapStyle) -> Iterator[tuple[Floats, str]]:
    """Each closed line with its colour."""
    import shapely

    from parcella.io.exports.outlines import outlines

    near = scene.in_view(PAST_THE_EDGE * scene.diameter)
    codes = labels.codes[scene.rows[near]]
    if not (codes := np.where(labels.is_shown[codes], codes, -1)).max(initial=-1) >= 0:
        return
    for code, shape in outlines(scene.points[near, :2], codes).items():
        if (colour := outline_colour(style)) is None:
            # Two colours meet at a border, so each keeps to its own side.
            colour, shape = labels.colours[code], shape.buffer(-0.003 * scene.longest_side)
        for part in shapely.get_parts(shape):
            # A hole that holds another domain has that domain's outline anyway.
            holes = [(ring, SHORTEST_HOLE) for ring in part.interiors]
            for ring, shortest in (part.exterior, SHORTEST_RING), *holes:
                if ring.length > shortest * scene.longest_side:
                    yield shapely.get_coordinates(ring), colour


def outline_colour(style: MapStyle) -> Any:
    """None for the labels' own, which serve where the spots are invisible."""
    if style.outline is not True:
        return style.outline
    return None if style.alpha == 0 else INK


def add_outlines(ax: Axes, scene: Scene, labels: Labelling, style: MapStyle) -> None:
    if rings := list(outline_rings(scene, labels, style)):
        lines, colours = zip(*rings, strict=True)
        ax.add_collection(LineCollection(lines, colors=colours, lw=OUTLINE_POINTS), autolim=False)


def add_names(ax: Axes, scene: Scene, labels: Labelling) -> None:
    """Each stands deep inside its domain, clear of the others and of the frame."""
    seen = np.flatnonzero(scene.in_view())
    seen = seen[sample_rows(len(seen), PLACING_SPOTS, np.random.default_rng(0))]
    points, codes = scene.points[seen], labels.codes[scene.rows[seen]]
    box = {"boxstyle": "round,pad=0.15", "fc": "white", "lw": 0, "alpha": 0.8}
    style: dict[str, Any] = {"ha": "center", "va": "center", "weight": "bold", "bbox": box}
    room = scene.longest_side * np.array(NAME_ROOM)
    low, high = scene.bounds
    free = (
        (2 * np.minimum(points[:, :2] - low, high - points[:, :2]) / room).min(axis=1).clip(max=1)
    )
    for own in rows_by_group(codes) if len(seen) else ():
        if (code := codes[own[0]]) < 0 or not labels.is_shown[code]:
            continue
        # Where most of its own spots are near, it is neither at a border nor at the tissue's edge.
        reach = KDTree(points[own]).query(points[own], [max(1, min(len(own) // 3, 60))])[0]
        place = points[own[np.argmax(free[own] - 0.3 * reach[:, 0] / (reach.max() or 1))]]
        free = np.minimum(free, (np.abs(points - place)[:, :2] / room).max(axis=1))
        name = literal(labels.names[code])
        ax.text(*place, name, clip_on=True, **style)  # type: ignore[call-arg]
