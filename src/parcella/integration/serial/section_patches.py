"""A section reduced to a few thousand patches, so that comparing two costs the same at any size."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Mask, sample_rows, weighted_means
from parcella.core.tissue import Frame
from parcella.graphs.neighbours import NEIGHBOURS

MOST_PATCHES = 4000
#: The share of a section's scale of smoothing at which it is matched.
SMOOTHING = 0.1
# Spots this many times further out than nearly all others are strays, which would blur the rest.
STRAY = 2


def pitch_of(points: Floats) -> float:
    """The side of the square that each spot has to itself, on a grid or among cells."""
    places = np.unique(points[:, 0] + 1j * points[:, 1])
    plane = np.column_stack([places.real, places.imag])
    some = plane[sample_rows(len(plane), MOST_PATCHES, np.random.default_rng(0))]
    rank = min(NEIGHBOURS, len(plane) - 1)
    distances = KDTree(plane, balanced_tree=False).query(some, [rank + 1])[0]
    return float(np.median(distances) * np.sqrt(np.pi / max(rank, 1))) or 1.0


def room_of(points: Floats) -> float:
    """The side of the cube that each spot of a thick section has to itself; 0 in a flat one."""
    return float(np.cbrt(pitch_of(points) ** 2 * np.ptp(points[:, 2])))


@dataclass(frozen=True)
class SectionPatches:
    """Each is `pitch` wide, and has its spots' mean `features` and mean smoothed `values`."""

    points: Floats
    values: Floats
    features: Floats
    pitch: float

    @classmethod
    def of(cls, frame: Frame, scale: float = 1.0) -> SectionPatches:
        """`scale` multiplies the coordinates."""
        return cls.from_spots(
            frame.points[:, :2] * scale, frame.smoothed(SMOOTHING), frame.features
        )

    @classmethod
    def from_spots(cls, points: Floats, values: Floats, features: Floats) -> SectionPatches:
        radii = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        spots = cls(points, values, features, pitch_of(points))
        spots = spots[radii <= STRAY * np.quantile(radii, 0.99)]
        return spots.pooled(spots.pitch * np.sqrt(len(points) / MOST_PATCHES))

    def pooled(self, pitch: float) -> SectionPatches:
        if pitch <= 1.5 * self.pitch:  # squares of one or two spots would only add noise
            return self
        x, y = ((self.points - self.points.min(axis=0)) // pitch).astype(np.int64).T
        squares, codes = np.unique(x << 32 | y, return_inverse=True)
        points, values, features = (
            weighted_means(each, np.ones(len(codes)), codes, len(squares))[0]
            for each in (self.points, self.values, self.features)
        )
        return SectionPatches(points, values, features, pitch)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, rows: Ints | Mask) -> SectionPatches:
        return SectionPatches(self.points[rows], self.values[rows], self.features[rows], self.pitch)

    def at(self, points: Floats) -> SectionPatches:
        return replace(self, points=points)

    def under(self, other: SectionPatches) -> Mask:
        """Which of these patches lie on one of the others."""
        reach = max(self.pitch, other.pitch)
        return np.isfinite(other.tree.query(self.points, distance_upper_bound=reach)[0])

    def covariance(self, other: SectionPatches) -> Floats:
        """Between the features of these patches and the mean of their nearest among the others."""
        ranks = np.arange(1, min(NEIGHBOURS, len(other) - 1) + 1) + (other is self)
        around = other.features[other.tree.query(self.points, ranks)[1]].mean(axis=1)
        return (self.features - self.features.mean(axis=0)).T @ around / len(self)

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.points)

    @cached_property
    def centre(self) -> Floats:
        return self.points.mean(axis=0)

    @cached_property
    def radius(self) -> float:
        return float(max(np.linalg.norm(self.points - self.centre, axis=1).max(), self.pitch))
