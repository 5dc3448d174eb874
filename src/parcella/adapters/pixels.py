"""Where a section's coordinates lie in its image."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.entries import section_entries
from parcella.adapters.schema import SECTION_KEY
from parcella.core.arrays import Floats
from parcella.core.errors import InputError


def to_pixels(adata: AnnData, section: str, coordinates: Floats) -> Floats:
    """Where points lie in the image that the user gave, else in the vendor's full-size one."""
    names = {section, *map(str, pd.unique(adata.obs.get(SECTION_KEY, pd.Series())))}
    return in_pixels(section_entries(adata, names)[section], coordinates)


def in_pixels(entry: Mapping[str, Any], coordinates: Floats) -> Floats:
    metadata = entry.get("metadata", {})
    scale = metadata.get("source_image_scalef", metadata.get("to_pixels", 1))
    return transformed(coordinates, as_affine(scale, "The image scale in uns['spatial']"))


def as_affine(scale: Any, what: str = "The image scale") -> Floats:
    """The (2, 3) matrix from (x, y, 1) to pixels, of a number or of a 2 × 3 or 3 × 3 matrix."""
    try:
        matrix = np.array(scale, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold numbers only: {error}") from error
    if matrix.size == 1:
        if not 0 < matrix.item() < np.inf:
            raise InputError(f"{what} must be a positive number, not {matrix.item():g}.")
        return np.eye(2, 3) * matrix.item()
    if matrix.shape not in ((2, 3), (3, 3)):
        raise InputError(f"{what} must be a number or a 2 × 3 or 3 × 3 matrix, not {matrix.shape}.")
    if not np.allclose(matrix[2:], [0, 0, 1]):
        raise InputError(
            f"{what} is not affine: its last row is {matrix[2].tolist()}, not 0, 0, 1."
        )
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:2, :2]) < 2:
        raise InputError(f"{what} must be finite, and must not put all spots on one line.")
    return matrix[:2]


def transformed(coordinates: Floats, matrix: Floats) -> Floats:
    return coordinates[:, :2] @ matrix[:, :2].T + matrix[:, 2]


def magnification(matrix: Floats) -> float:
    """Pixels per unit of length; the geometric mean of the two directions', if they differ."""
    (a, b, _), (c, d, _) = matrix
    return float(np.sqrt(abs(a * d - b * c)))
