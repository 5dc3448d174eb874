"""The aligned sections to step through, how well each fits, and the domains' volumes."""

import base64
import io
from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from parcella import biology
from parcella.adapters.palette import stored_colours
from parcella.adapters.schema import ALIGNED_KEY
from parcella.adapters.stored_series import StoredSeries
from parcella.pl.scenes import UNLABELLED, level_scene
from parcella.report.panel import Panel
from parcella.report.wording import abridged

#: The longest side of one section's picture, and of all of them tiled.
PIXELS = (720, 3_000)


class SerialSections(Panel):
    heading = "Sections in 3-D"
    place = 15
    takes: ClassVar = {
        "volumes": {"domain", "volume", "share", "n_sections", "n_pieces", "largest_piece"}
    }

    def shown(self) -> bool:
        with self.findings.attempting("The sections in 3-D"):
            return StoredSeries.find(self.stored.adata, self.stored.key) is not None
        return False

    @cached_property
    def series(self) -> StoredSeries:
        return StoredSeries.of(self.stored.adata, self.stored.key)

    def sentences(self) -> list[str]:
        alignment = self.series.alignment
        return abridged(alignment.inferred, "uns['alignment']['inferred']") if alignment else []

    def volumes(self) -> list[dict[str, Any]]:
        self.complete("volumes", biology.volumes, "Volumes")
        return self.tables["volumes"].to_dict("records") if self.tables else []

    def slides(self) -> list[dict[str, Any]]:
        """A picture of each level, from the lowest up, with its box in percent of the frame."""
        from matplotlib.colors import to_rgba_array

        from parcella.pl.drawing import spot_pixels

        series, codes = self.series, self.stored.labels.codes
        rgba = to_rgba_array([*stored_colours(self.stored), UNLABELLED])
        scenes = {i: level_scene(series, i) for i in np.argsort(series.heights).tolist()}
        corners = np.concatenate([scene.bounds for scene in scenes.values()])
        side, centre = (
            np.ptp(corners, axis=0).max(),
            (corners.min(axis=0) + corners.max(axis=0)) / 2,
        )
        pixel = side / min(PIXELS[0], PIXELS[1] / np.sqrt(len(scenes)))
        heights, previous, slides = series.heights, series.previous, []
        for level, scene in scenes.items():
            pixels = spot_pixels(scene, rgba[codes[scene.rows]], scene.diameter, pixel)
            box = [*(scene.bounds[0] - centre + side / 2), pixel * pixels.shape[1]]
            slides.append(
                {
                    "title": series.title(level),
                    "verdict": series.verdict(level),
                    "on": series.levels.names[previous[level]] if level in previous else "",
                    "below": list(scenes).index(previous[level]) if level in previous else "",
                    "height": round(100 * (heights[level] - heights.min()) / np.ptp(heights), 2),
                    "box": np.round(100 * np.array(box) / side, 3).tolist(),
                    "url": _png(pixels),
                }
            )
        return slides

    def methods(self) -> Iterator[str]:
        if alignment := self.series.alignment:
            yield (
                "Each section was laid on the one before it by the turn, shift and mirroring that "
                "best matched their smoothed principal components"
                + (", and was then bent smoothly." if alignment.warp else ".")
            )
        if self.stored.params.spatial_key == ALIGNED_KEY:
            yield (
                "Each spot also had its three nearest in the adjoining sections as neighbours, "
                "weighted by the sections' agreement."
            )


def _png(pixels: np.ndarray) -> str:
    from PIL import Image

    pixels[pixels[..., 3] == 0] = 0  # packs smaller
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
