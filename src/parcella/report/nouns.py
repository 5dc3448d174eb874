"""Whether the rows of the data are cells or spots."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from parcella.adapters.entries import section_entries
from parcella.adapters.stored import Stored

CELL_PLATFORMS = {"xenium", "merscope", "cosmx", "proseg", "baysor"}
CELL_PLATFORMS |= {"cell table", "simulated cells"}
SPOT_PLATFORMS = ("visium", "stereo-seq", "simulated")
#: Imaged cells come with a panel of genes. Beads are scattered too, but come with all genes.
LARGEST_PANEL = 6500
#: The quartiles' distance over the median, of each row's distance to its nearest. A grid has 0.
SCATTERED, JUDGED_ROWS = 0.2, 2000
INFERRED = (
    "The rows are called cells, since they have a panel of genes and lie on no grid. That changes "
    "no number, and write_report(cells=False) overrules it."
)


def are_cells(stored: Stored) -> tuple[bool, list[str]]:
    """As the platforms say or else as the data show, with a sentence if that was inferred."""
    sections = stored.sections
    entries = section_entries(stored.adata, sections.categories).values()
    stated = {_as_stated(entry["metadata"]) for entry in entries}
    if stated != {None}:
        return False not in stated, []
    points = stored.unmoved_coordinates[sections.codes == sections.codes[0]]
    if 0 < stored.adata.n_vars <= LARGEST_PANEL and _is_scattered(points):
        return True, [INFERRED]
    return False, []


def _as_stated(metadata: Mapping[str, Any]) -> bool | None:
    platform, bin_size = (str(metadata.get(name)).lower() for name in ("platform", "bin_size"))
    if platform in CELL_PLATFORMS or bin_size == "cells":
        return True
    return False if platform.startswith(SPOT_PLATFORMS) else None


def _is_scattered(points: np.ndarray) -> bool:
    if len(points) > JUDGED_ROWS:  # a whole patch, since a sample of a grid is scattered
        gaps = np.abs(points - points[len(points) // 2]).max(axis=1)
        points = points[np.argpartition(gaps, JUDGED_ROWS)[:JUDGED_ROWS]]
    if len(points) < 2:
        return False
    low, middle, high = np.quantile(KDTree(points).query(points, [2])[0], [0.25, 0.5, 0.75])
    return bool(high - low > SCATTERED * middle)
