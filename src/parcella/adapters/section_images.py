"""Each section's best image in `uns["spatial"]`, with its scale."""

import hashlib
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.entries import section_entries
from parcella.adapters.pixels import as_affine, magnification
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.graphs.neighbours import rows_by_group
from parcella.histology import ImageSettings
from parcella.histology.usefulness import spot_spacing


@dataclass(frozen=True)
class SectionImage:
    name: str
    rows: Ints
    #: (spots, 2) in the coordinates' units.
    points: Floats
    source: Path | np.ndarray
    #: (2, 3), from the coordinates to the image's pixels.
    matrix: Floats
    factors: Mapping[str, Any]

    @property
    def scale(self) -> float:
        """Pixels of the image to a unit of the coordinates."""
        return magnification(self.matrix)

    @cached_property
    def spot_pixels(self) -> float:
        """A spot's diameter in the image. Visium's and ST's spots are about half their spacing."""
        diameter = self.factors.get("spot_diameter_fullres") or 0
        if diameter in (0, 1):  # squidpy's readers write 1 where they do not know it
            diameter = max(diameter, spot_spacing(self.points) / 2)
        return _positive(diameter, "spot diameter", self.name) * self.scale

    def patch_pixels(self, settings: ImageSettings) -> float:
        if settings.patch_unit == "spots":
            return settings.patch_size * self.spot_pixels
        if settings.patch_unit == "pixels":
            return settings.patch_size * self.scale
        microns = _positive(self.factors.get("microns_per_pixel"), "microns_per_pixel", self.name)
        return settings.patch_size / microns * self.scale


def section_images(
    adata: AnnData, sections: pd.Categorical, coordinates: Floats
) -> list[SectionImage]:
    """The image with the most pixels to a unit, for each section that has one."""
    entries = section_entries(adata, sections.categories)
    found = []
    for rows in rows_by_group(sections.codes):
        name = sections[rows[0]]
        if candidates := _candidates(name, entries[name]):
            source, matrix = max(candidates, key=lambda candidate: magnification(candidate[1]))
            factors = entries[name]["scalefactors"]
            found.append(SectionImage(name, rows, coordinates[rows, :2], source, matrix, factors))
    return found


def encoding_digest(images: list[SectionImage], settings: ImageSettings, seed: int) -> str:
    """Changes with anything that the features depend on."""
    digest = hashlib.sha256(repr((settings.record(), settings.tune and seed)).encode())
    folder = Path(settings.encoder_name)
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    for image in images:
        digest.update(repr(image.patch_pixels(settings)).encode())
        arrays = [image.rows, image.points, image.matrix]
        if isinstance(image.source, Path):
            files.append(image.source)
        else:
            arrays.append(image.source)
        for array in arrays:
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array).data)
    for file in files:
        digest.update(repr((file.name, file.stat().st_size, file.stat().st_mtime_ns)).encode())
    return digest.hexdigest()


def _candidates(name: str, entry: Mapping[str, Any]) -> list[tuple[Path | np.ndarray, Floats]]:
    """The file comes first, so that it wins over a copy of it at the same scale."""
    found: list[tuple[Path | np.ndarray, Floats]] = []
    factors, metadata = entry["scalefactors"], entry["metadata"]
    what = f"The image scale of section {name!r} in uns['spatial']"
    if given := metadata.get("source_image_path"):
        if Path(given).is_file():
            usual = _scale_by_name(Path(given), factors)
            found.append((Path(given), as_affine(metadata.get("source_image_scalef", usual), what)))
        else:  # a saved AnnData outlives the paths in it
            logging.getLogger("parcella").warning("The image %s is not there any more.", given)
    for size, image in entry["images"].items():
        if (scale := factors.get(f"tissue_{size}_scalef")) is not None:
            matrix = as_affine(scale, what)
            matrix[:, 2] -= matrix[:, :2] @ factors.get(f"tissue_{size}_origin", (0, 0))
            found.append((image, matrix))
    return found


def _scale_by_name(path: Path, factors: Mapping[str, Any]) -> Any:
    """A file is taken for the full image, unless it is named as Space Ranger's reduced ones."""
    reduced = re.search("(tissue_(?:hi|low)res)_image", path.name)
    return factors.get(f"{reduced[1]}_scalef", 1) if reduced else 1


def _positive(value: Any, what: str, section: str) -> float:
    if not (isinstance(value, int | float | np.number) and 0 < value < np.inf):
        raise InputError(
            f"The {what} of section {section!r} in uns['spatial'] must be a positive number, "
            f"not {value}."
        )
    return float(value)
