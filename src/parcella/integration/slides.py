"""Whether sections are fields or cores of one slide, which differ in tissue and not in batch."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from parcella.core.arrays import Floats
from parcella.core.shards import Shards
from parcella.core.tissue import Frame
from parcella.features.reduction import column_means

MOST_COVER = 1.2
# The variance between sections over that within, in the direction where it is greatest. Replicates
# are below 1, fields cut from one section from 4 to 24, and harmful batch effects above 100.
CONTRAST_OF_FIELDS = (2, 40)


def lie_apart(sections: Sequence[Floats]) -> bool:
    """Whether the bounding boxes of several sections' points leave each other room."""
    if len(sections) < 2:
        return False
    boxes = np.array([(points[:, :2].min(0), points[:, :2].max(0)) for points in sections])
    areas = np.ptp(boxes, axis=1).prod(axis=1)
    return bool(areas.sum() < MOST_COVER * np.ptp(boxes, axis=(0, 1)).prod())


def differ_as_tissue_does(frames: Shards[Frame]) -> bool:
    """Whether the frames differ, and only in directions in which each also varies within itself."""
    means, scatters = zip(*frames.map(_mean_and_scatter).gather(), strict=True)
    between = np.atleast_2d(np.cov(means, rowvar=False, aweights=frames.sizes, bias=True))
    within = np.array(scatters, np.float64).sum(axis=0) / frames.n_spots
    within += (1e-6 * within.trace() + 1e-30) * np.eye(len(within))
    least, most = CONTRAST_OF_FIELDS
    return bool(least < linalg.eigvalsh(between, within)[-1] < most)


def _mean_and_scatter(frame: Frame) -> tuple[Floats, Floats]:
    smoothed = frame.smoothed()
    centred = smoothed - (mean := column_means(smoothed))
    return mean, centred.T @ centred
