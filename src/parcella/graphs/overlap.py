"""Whether groups of spots are sections that lie on top of each other.

Spots of one section keep their distance: they lie on a grid, or are cells with a body. Spots of
different sections do not. So the closest pairs of all almost always join two sections, whereas
they join two cell types no more often than other pairs do.

Where cells overlap even within a section, distances prove nothing. There a spot resembles its
neighbours of the same section more than those of another, but not if one tissue was dealt into
groups at random.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints
from parcella.core.threads import by_spot
from parcella.graphs.neighbours import TIE, without_own

NEIGHBOURS = 6
WINDOWS, WINDOW_SPOTS = 20, 300
# Nearest distances over sixth nearest: 1 on a hexagonal grid, and 0.71 on a square one.
ON_ONE_GRID = 0.65
CLOSEST_SHARES = (0.03, 0.1, 0.3, 1.0)
# Of the pairs that chance would put within one group: how many it takes, and how many may be so.
FEWEST_EXPECTED, MOST_OBSERVED = 12, 0.25
# Of spots strewn at random, 18 % have a neighbour in this share of the room that their six nearest
# take, and half of those in another group.
TOUCHING, LEAST_TOUCHING = 0.04, 0.04
# In standard errors, which are up to 1.4 times too small because neighbours share their pairs.
LEAST_CONTRAST = 5
COMPONENTS = 10
LEAST_BORDER = 0.002
FLAT = 1e-3


@dataclass(frozen=True)
class Neighbourhood:
    """The spots in windows from all over the data, each with its nearest in the same frame."""

    rows: Ints
    frames: Ints
    #: (spots, neighbours), as places in `rows`.
    nearest: Ints
    distances: Floats
    dimensions: int

    @classmethod
    def of(cls, points: Floats, frames: Ints) -> Self:
        rows = _in_windows(points, frames)
        apart = 4 * np.ptp(points[rows], axis=0).sum() * frames[rows].astype(np.float64)
        placed = np.column_stack([points[rows], apart]) if frames.any() else points[rows]
        tree = KDTree(placed, balanced_tree=False)
        distances, nearest = tree.query(placed, min(NEIGHBOURS + 1, len(rows)))
        nearest = without_own(nearest, np.arange(len(rows)))
        return cls(rows, frames[rows], nearest, distances[:, 1:], _dimensions(points[rows]))

    @cached_property
    def nearness(self) -> Floats:
        return self.distances[:, 0] / np.maximum(self.distances[:, -1], np.finfo(float).tiny)

    @property
    def is_one_grid(self) -> bool:
        return bool(np.quantile(self.nearness, CLOSEST_SHARES[0]) > ON_ONE_GRID)

    @property
    def coincide(self) -> bool:
        return bool(np.median(self.distances[:, 0]) == 0)

    def keep_distance(self, groups: Ints) -> bool:
        """Whether the closest pairs almost never lie in one group. `groups` are those of `rows`."""
        first, second = np.arange(len(groups)), self.nearest[:, 0]
        once = (first < second) | (second[second] != first)
        once = np.flatnonzero(once & (self.frames == self.frames[second]))
        distances = self.distances[once, 0]
        # Ties count together. Among a grid's, rounding would pick the pairs along one line.
        limits = TIE * np.quantile(distances, CLOSEST_SHARES) if len(once) else []
        return any(self._rarely_alike(groups, once[distances <= limit]) for limit in limits)

    def _rarely_alike(self, groups: Ints, spots: Ints) -> bool:
        if len(spots) < FEWEST_EXPECTED:
            return False
        ends = groups[spots], groups[self.nearest[spots, 0]]
        expected = _alike_by_chance(np.concatenate(ends), np.tile(self.frames[spots], 2))
        observed = (ends[0] == ends[1]).sum()
        return bool(expected >= FEWEST_EXPECTED and observed <= MOST_OBSERVED * expected)

    def pass_through(self, groups: Ints) -> bool:
        """Whether spots of different groups come as close as if they did not know of each other."""
        nearest = self.nearest[:, 0]
        crossing = (groups != groups[nearest]) & (self.frames == self.frames[nearest])
        touching = (self.nearness > 0) & (self.nearness**self.dimensions < TOUCHING)
        return bool((crossing & touching).mean() >= LEAST_TOUCHING)

    def hold_other_tissue(self, groups: Ints, profiles: Floats) -> bool:
        """Whether spots are more like their neighbours in their own group than those in another.

        `profiles` has a row of features for each of `rows`.
        """
        centred = profiles - profiles.mean(axis=0)
        centred = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -COMPONENTS:]
        centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
        likeness = np.array([np.einsum("ij,ij->i", centred, centred[to]) for to in self.nearest.T])
        near = self.frames == self.frames[self.nearest.T]
        own = near & (groups == groups[self.nearest.T])
        mixed = own.any(axis=0) & (near & ~own).any(axis=0)
        if mixed.sum() < FEWEST_EXPECTED:
            return False
        within, across = (likeness[:, mixed].mean(0, where=w[:, mixed]) for w in (own, near & ~own))
        gains = within - across
        return bool(gains.mean() * np.sqrt(len(gains)) > LEAST_CONTRAST * gains.std())

    def border(self, groups: Ints) -> bool:
        """Whether the groups are neighbours along more than a corner."""
        return bool((groups[:, None] != groups[self.nearest]).mean() >= LEAST_BORDER)


def _alike_by_chance(groups: Ints, frames: Ints) -> float:
    """How many pairs would lie in one group if each frame's spots were paired at random."""
    width = groups.max() + 1
    kinds, sizes = np.unique(frames.astype(np.int64) * width + groups, return_counts=True)
    others = np.maximum(np.bincount(frames)[kinds // width] - 1, 1)
    return float((sizes * (sizes - 1) / others).sum() / 2)


def fill_the_space(points: Floats, groups: Ints) -> bool:
    """False if the groups are the rows of a grid or the planes of a stack: flatter than all."""
    largest = points[groups == np.bincount(groups).argmax()]
    return _dimensions(largest) >= _dimensions(points)


def _dimensions(points: Floats) -> int:
    sample = points[:: len(points) // 1000 + 1]
    spreads = np.linalg.svd(sample - sample.mean(axis=0), compute_uv=False)
    return int((spreads > FLAT * spreads[0]).sum())


def _in_windows(points: Floats, frames: Ints) -> Ints:
    if len(points) <= WINDOWS * WINDOW_SPOTS:
        return np.arange(len(points))
    seeds = np.random.default_rng(0).integers(len(points), size=1000)
    extent = np.diff(np.quantile(points[seeds, :2], [0.02, 0.98], axis=0), axis=0).max()
    side = extent * np.sqrt(WINDOW_SPOTS * len(np.unique(frames[seeds])) / len(points)) or 1.0

    def windows(points: Floats, frames: Ints) -> Ints:
        """Those that share a number by accident only make the sample a little larger."""
        column, row = ((points[:, axis] * (1 / side)).astype(np.int64) for axis in (0, 1))
        return (column * 7919 + row * 104_729 + frames) & 0xFFFFF

    chosen = np.zeros(0xFFFFF + 1, bool)
    chosen[windows(points[seeds[:WINDOWS]], frames[seeds[:WINDOWS]])] = True
    return np.flatnonzero(by_spot(lambda *block: chosen[windows(*block)], points, frames))
