"""How far apart a section's spots lie, which sets the size of drawn spots and of outlines."""

import numpy as np
from scipy.spatial import KDTree

from parcella.core.arrays import Floats

SAMPLE = 20_000


def spacing(points: Floats, neighbour: int) -> float:
    """The usual distance to the given neighbour in the plane: up to the fourth, a grid's pitch."""
    share = min(1, SAMPLE / len(points))
    sample = np.unique(points[np.random.default_rng(0).random(len(points)) < share, :2], axis=0)
    if len(sample) == 1:
        return 1.0
    distances, _ = KDTree(sample).query(sample, [min(neighbour + 1, len(sample))])
    return float(np.median(distances) * np.sqrt(share))
