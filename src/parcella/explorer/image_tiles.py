"""Squares of each section's best image, cut to the page's own steps, at any zoom."""

import io
from collections import OrderedDict
from contextlib import ExitStack
from threading import Lock
from typing import Any

import numpy as np
from PIL import Image

from parcella.adapters.pixels import transformed
from parcella.adapters.section_images import section_images
from parcella.adapters.stored import Stored
from parcella.histology.slides import Slide, open_slide
from parcella.io.image_preview import resampled
from parcella.report.payload import POSITION_STEPS, Layout

SIDE, SPAN = 512, POSITION_STEPS + 1
#: A JPEG or PNG is decoded whole, so only a few are kept open.
OPEN_SLIDES = 4


class ImageTiles:
    """At a zoom of z, a section is 2 ** z tiles wide and high."""

    def __init__(self, stored: Stored, layout: Layout) -> None:
        self.planes, self.lock = layout.planes, Lock()
        found = section_images(stored.adata, stored.sections, stored.unmoved_coordinates)
        self.images = {int(layout.sections[image.rows[0]]): image for image in found}
        self.slides: OrderedDict[int, tuple[Slide, ExitStack]] = OrderedDict()

    def described(self) -> dict[str, Any] | None:
        """With each section's pixels of the image to a step."""
        sharpness = {
            section: image.scale / self.planes[section].steps_per_unit
            for section, image in self.images.items()
        }
        return {"side": SIDE, "span": SPAN, "sharpness": sharpness} if sharpness else None

    def jpeg(self, section: int, zoom: int, column: int, row: int) -> bytes:
        units = self.planes[section].coordinates(np.array([[0, 0], [1, 0], [0, 1]]))
        origin, right, down = transformed(units, self.images[section].matrix)
        to_pixels, size = np.column_stack([right - origin, down - origin, origin]), SPAN / 2**zoom
        corner, span = np.array([column, row]) * size, np.full(2, size)
        with self.lock:
            pixels = resampled(self._slide(section), to_pixels, corner, span, SIDE / size)
        Image.fromarray(pixels).save(jpeg := io.BytesIO(), "JPEG", quality=90)
        return jpeg.getvalue()

    def close(self) -> None:
        with self.lock:
            for _, files in self.slides.values():
                files.close()

    def _slide(self, section: int) -> Slide:
        if section not in self.slides:
            files = ExitStack()
            slide = files.enter_context(open_slide(self.images[section].source))
            self.slides[section] = slide, files
        self.slides.move_to_end(section)
        if len(self.slides) > OPEN_SLIDES:
            self.slides.popitem(last=False)[1][1].close()
        return self.slides[section][0]
