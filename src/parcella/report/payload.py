"""The map's data, packed small enough to send: positions, images, and each level's labels."""

import base64
import io
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats, Ints, sample_rows
from parcella.pl import measures
from parcella.pl.scenes import UNLABELLED, Scene, scenes
from parcella.report.levels import Level
from parcella.report.packing import pack

MOST_NAMED_SPOTS = 50_000
IMAGE_PIXELS = (2_000, 4_000)  # the longest side of one image, and of all of them tiled
POSITION_STEPS, DEPTH_SLABS = 65_535, 8


@dataclass(frozen=True)
class Plane:
    """A section as the page has it: in whole steps from its top left corner."""

    scene: Scene

    @cached_property
    def steps_per_unit(self) -> float:
        low, high = self.scene.bounds
        return float(POSITION_STEPS / (high - low).max())

    @property
    def _corner_and_step(self) -> tuple[Floats, Floats]:
        (low, high), y_up = self.scene.bounds, self.scene.y_up
        corner = np.array([low[0], (high if y_up else low)[1]])
        return corner, np.array([1, -1 if y_up else 1]) / self.steps_per_unit

    def steps(self, coordinates: Floats) -> Floats:
        corner, step = self._corner_and_step
        return (coordinates[:, :2] - corner) / step

    def coordinates(self, steps: Floats) -> Floats:
        corner, step = self._corner_and_step
        return corner + steps * step

    def described(self, longest: int) -> dict[str, Any]:
        scene, steps, image = self.scene, self.steps_per_unit, None
        if picture := scene.picture(longest):
            from PIL import Image

            pixels, *corners = picture
            Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=85)
            image = {
                "url": "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode(),
                "box": self.steps(np.array(corners)).ravel().tolist(),
            }
        return {
            "name": scene.name,
            "size": (np.ptp(scene.bounds, axis=0) * steps).tolist(),
            "diameter": scene.diameter * steps,
            "microns": scene.microns_per_unit and scene.microns_per_unit / steps,
            "image": image,
        }


class Layout:
    """Where the spots lie. Curation changes none of it. The page has those in `rows`, in order."""

    def __init__(self, stored: Stored, most_spots: int) -> None:
        n_spots, self.names = stored.adata.n_obs, stored.adata.obs_names
        self.planes = [Plane(scene) for scene in scenes(stored)]
        self.rows: Ints = sample_rows(n_spots, most_spots, np.random.default_rng(0))
        self.sections: Ints = stored.sections.codes.astype(np.intp)
        #: Each spot's slab from 1 up, between `edges`. Without depth there are no edges.
        self.slabs, self.edges = np.ones(n_spots, np.uint8), np.empty(0)
        if any(plane.scene.points.shape[1] == 3 for plane in self.planes):
            z = stored.unmoved_coordinates[:, 2]
            self.edges = np.linspace(z.min(), z.max(), DEPTH_SLABS + 1)
            self.slabs += np.digitize(z, self.edges[1:-1]).astype(np.uint8)

    def payload(self) -> dict[str, Any]:
        rows, positions = self.rows, np.empty((2, len(self.names)), np.uint16)
        for plane in self.planes:
            positions[:, plane.scene.rows] = np.rint(plane.steps(plane.scene.points)).T
        longest = min(IMAGE_PIXELS[0], int(IMAGE_PIXELS[1] / np.sqrt(len(self.planes))))
        in_microns = all(plane.scene.microns_per_unit == 1 for plane in self.planes)
        return {
            "ramp": measures.RAMP,
            "unlabelled": UNLABELLED,
            "x": pack(positions[0, rows]),
            "y": pack(positions[1, rows]),
            "slab": pack(self.slabs[rows]),
            "depth": {"edges": self.edges.tolist(), "unit": "µm" if in_microns else ""},
            "section": pack(self.sections[rows]),
            "sections": [plane.described(longest) for plane in self.planes],
            "names": list(self.names[rows]) if len(rows) <= MOST_NAMED_SPOTS else None,
        }

    def labelling(self, level: Level) -> dict[str, Any]:
        """The code 0 is unlabelled. `sizes` and `sureness` have each section's sums by code."""
        codes, width = level.division.codes + 1, len(level.domains) + 1
        cells, size = self.sections * width + codes, len(self.planes) * width
        sureness = None if level.confidence is None else np.nan_to_num(level.confidence)
        return {
            "key": level.key,
            "reported": level.reported,
            "names": [domain.name for domain in level.domains],
            "titles": [domain.title for domain in level.domains],
            "colours": [domain.colour for domain in level.domains],
            "sizes": pack(np.bincount(cells, minlength=size)),
            "sureness": None if sureness is None else pack(np.bincount(cells, sureness, size)),
            **pack(codes[self.rows]),
        }
