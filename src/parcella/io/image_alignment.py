"""Where a section's coordinates lie in the user's image: a scale, a matrix, or Xenium's file."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from parcella.adapters.pixels import as_affine
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.io.files import naming, open_text, reading

type ImageScale = float | Sequence[Sequence[float]] | np.ndarray | str | PathLike[str]

XENIUM_PIXEL_MICRONS = 0.2125
XENIUM_ALIGNMENT = re.compile(r"(.*?)[_.-]?image_?alignment\.csv(\.gz)?", re.IGNORECASE)
IMAGE_SUFFIXES = (".tif", ".tiff", ".btf", ".svs", ".png", ".jpg", ".jpeg")
LONGEST_MATRIX_TEXT = 10_000


def stated_scale(given: ImageScale, entry: Mapping[str, Any]) -> float | Floats:
    """A number, also one given as text, or else the (2, 3) matrix from coordinates to pixels."""
    if isinstance(given, str):
        with suppress(ValueError):
            given = float(given)
    if not isinstance(given, str | PathLike):
        matrix = as_affine(given, "image_scale")
        return matrix if np.ndim(given) else float(matrix[0, 0])
    path = Path(given)
    matrix = _read_matrix(path)
    if not (XENIUM_ALIGNMENT.fullmatch(path.name) or _is_xenium(entry)):
        return matrix
    # Xenium's matrix runs the other way, and ends in the pixels of the instrument's own images.
    microns = entry["scalefactors"].get("microns_per_pixel", 1)
    usual = np.eye(2, 3) * microns / XENIUM_PIXEL_MICRONS
    to_instrument = _square(np.asarray(entry["metadata"].get("to_pixels", usual)))
    return np.linalg.solve(_square(matrix), to_instrument)[:2]


def alignment_beside(image: Path, entry: Mapping[str, Any]) -> list[Path]:
    """Xenium's alignment files that may belong to the image.

    "a_he_imagealignment.csv" goes with "a_he_image.ome.tif". An image that was renamed takes
    those that go with no other image, provided that the section is known to be Xenium's.
    """
    files = sorted(path for path in image.parent.iterdir() if not path.name.startswith("."))
    prefixes = {
        path: match[1].lower() or "image"
        for path in files
        if (match := XENIUM_ALIGNMENT.fullmatch(path.name))
    }

    def named_after(other: Path) -> list[Path]:
        name = other.name.lower()
        fits = [path for path in prefixes if re.match(re.escape(prefixes[path]) + r"[_.-]", name)]
        longest = max((len(prefixes[path]) for path in fits), default=0)
        return [path for path in fits if len(prefixes[path]) == longest]

    if (own := named_after(image)) or not (prefixes and _is_xenium(entry)):
        return own
    others = (path for path in files if path.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(set(prefixes).difference(*map(named_after, others)))


def _is_xenium(entry: Mapping[str, Any]) -> bool:
    return str(entry["metadata"].get("platform")) == "Xenium"


def _read_matrix(path: Path) -> Floats:
    with reading(path), open_text(path) as file:
        lines = file.read(LONGEST_MATRIX_TEXT).splitlines()
    rows = []
    for line in lines:
        # A spreadsheet that puts semicolons between cells writes decimals with a comma.
        cells = re.findall(r'[^\s,;"]+', line.replace(",", ".") if ";" in line else line)
        rows += [cells] if cells else []
    with naming(path):
        if len(rows) not in (2, 3) or any(len(row) != 3 for row in rows):
            raise InputError("it must hold an affine matrix: 2 or 3 rows of 3 numbers, no header.")
        return as_affine(rows, "its matrix")


def _square(matrix: Floats) -> Floats:
    return np.vstack([matrix, [0, 0, 1]])
