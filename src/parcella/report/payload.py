"""The map's data, packed small enough to send: positions, labels, values and images."""

import base64
import io
from typing import Any

import numpy as np

from parcella.core.arrays import Ints
from parcella.pl import measures
from parcella.pl.scenes import UNLABELLED, Scene, scenes
from parcella.report.findings import Findings
from parcella.report.layers import layers, pack
from parcella.report.panel import Panel

MOST_SPOTS = 1_200_000
MOST_NAMED_SPOTS = 50_000
IMAGE_PIXELS = (2_000, 4_000)  # the longest side of one image, and of all of them tiled
POSITION_STEPS, DEPTH_SLABS = 65_535, 8


def payload(findings: Findings, panels: list[Panel]) -> dict[str, Any]:
    """What the page's scripts read. All arrays list the spots in one order, by section."""
    stored = findings.stored
    shown = scenes(stored)
    share = min(1, MOST_SPOTS / stored.adata.n_obs)
    picks, positions = zip(*(_place(scene, share) for scene in shown), strict=True)
    rows, (x, y, z) = np.concatenate(picks), np.concatenate(positions).T
    stops = np.cumsum([len(pick) for pick in picks]).tolist()
    longest = min(IMAGE_PIXELS[0], int(IMAGE_PIXELS[1] / np.sqrt(len(shown))))
    return {
        "ramp": measures.RAMP,
        "unlabelled": UNLABELLED,
        "x": pack(x),
        "y": pack(y),
        "z": pack(z.astype(np.uint8)) if z.max() > 1 else None,
        "names": list(stored.adata.obs_names[rows]) if len(rows) <= MOST_NAMED_SPOTS else None,
        "sections": [
            {"start": start, "stop": stop, **_section(scene, longest)}
            for scene, start, stop in zip(shown, [0, *stops], stops, strict=False)
        ],
        "labellings": [
            {
                "reported": labelling.reported,
                "titles": [domain.title for domain in labelling.domains],
                "colours": [domain.colour for domain in labelling.domains],
                **pack((labelling.division.codes[rows] + 1).astype("<u2")),
            }
            for labelling in findings.levels
        ],
        "layers": [{"id": i, **layer} for i, layer in enumerate(layers(findings, panels, rows))],
    }


def _steps_per_unit(scene: Scene) -> float:
    low, high = scene.bounds
    return float(POSITION_STEPS / (high - low).max())


def _place(scene: Scene, share: float) -> tuple[Ints, Ints]:
    """The rows to draw and their whole-number x, y and depth, neighbours together."""
    n = len(scene.rows)
    positions = np.ones((n, 3), dtype="<u2")
    low, high = scene.bounds
    top_left = low[0], (high if scene.y_up else low)[1]
    positions[:, :2] = np.rint(np.abs(scene.points[:, :2] - top_left) * _steps_per_unit(scene))
    if scene.points.shape[1] == 3:
        depth = scene.points[:, 2] - scene.points[:, 2].min()
        positions[:, 2] += (depth / depth.max() * DEPTH_SLABS).clip(0, DEPTH_SLABS - 1).astype("u2")
    picked = np.random.default_rng(0).permutation(n)[: int(np.ceil(share * n))]
    x, y, z = positions[picked].astype(np.int64).T
    # This order both packs smaller and draws faster.
    picked = picked[np.argsort(z << 32 | y >> 8 << 16 | x)]
    return scene.rows[picked], positions[picked]


def _section(scene: Scene, longest: int) -> dict[str, Any]:
    (low, high), steps = scene.bounds, _steps_per_unit(scene)
    image = None
    if picture := scene.picture(longest):
        from PIL import Image

        pixels, *corners = picture
        Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=85)
        image = {
            "url": "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode(),
            "box": ((np.array(corners) - low) * steps).ravel().tolist(),
        }
    return {
        "name": scene.name,
        "size": ((high - low) * steps).tolist(),
        "diameter": scene.diameter * steps,
        "microns": scene.microns_per_unit and scene.microns_per_unit / steps,
        "image": image,
    }
