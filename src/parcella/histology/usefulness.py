"""Whether an image can tell spots apart, judged without an encoder."""

import numpy as np
from scipy.spatial import KDTree

from parcella.core.arrays import Floats
from parcella.histology.patches import Patches

#: Visium's low-resolution image has 3 to 5 pixels across a spot, its high-resolution one 10 to 15.
RESOLVING_PIXELS = 8
SAMPLED_SPOTS = 400
SUMMARY_SIZE = 16


def spot_spacing(points: Floats) -> float:
    """The median distance to the nearest spot at another position; 0 if there is none."""
    distances, _, _ = _nearest_pairs(points)
    return float(np.median(distances)) if len(distances) else 0.0


def shows_tissue(patches: Patches) -> bool:
    """Whether neighbouring spots resemble each other in colour or texture more than by chance.

    They do not on a blank image or on noise. The squares compared never overlap, as whole
    patches do, which would make noise look like tissue.
    """
    distances, spots, neighbours = _nearest_pairs(patches.centres)
    if len(distances) < 2:
        return False
    spacing = float(np.median(distances))
    apart = distances > 0.85 * spacing
    centres = np.concatenate([spots[apart], neighbours[apart]])
    centres = centres.clip(0, [patches.slide.width, patches.slide.height])
    squares = Patches(patches.slide, centres, spacing / 2)
    summaries = np.empty((len(squares), 5))
    for spot in np.lexsort(centres.T):
        square = squares.cut(spot, SUMMARY_SIZE).astype(np.float64)
        roughness = [np.abs(np.diff(square, axis=axis)).mean() for axis in (0, 1)]
        summaries[spot] = [*square.mean(axis=(0, 1)), *roughness]
    here, there = np.split(summaries - summaries.mean(axis=0), 2)
    correlation = (here * there).mean(axis=0) / (summaries.var(axis=0) + 1e-6)
    # By chance a correlation has a standard error of 1 / √pairs.
    return bool(correlation.max() > min(3.5 / np.sqrt(len(here)), 0.5))


def _nearest_pairs(points: Floats) -> tuple[Floats, Floats, Floats]:
    """For a sample of distinct positions: the distance to the nearest, and both positions."""
    distinct = np.unique(points[:, 0] + 1j * points[:, 1]).view(np.float64).reshape(-1, 2)
    if len(distinct) < 2:
        return np.empty(0), distinct[:0], distinct[:0]
    sample = np.random.default_rng(0).permutation(len(distinct))[:SAMPLED_SPOTS]
    distances, nearest = KDTree(distinct, balanced_tree=False).query(distinct[sample], [2])
    pairs, kept = np.unique(np.sort(np.c_[sample, nearest]), axis=0, return_index=True)
    return distances[kept, 0], distinct[pairs[:, 0]], distinct[pairs[:, 1]]
