"""Compact pieces of tissue, for the steps that work on a part of a large data set at a time."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, sample_rows
from parcella.graphs.neighbours import rows_by_group

TILES_PER_BATCH = 8
MEASURED_SPOTS = 200
# A hop's length is taken where the tissue is sparse, but not from a few stray cells.
SPARSE_TISSUE = 0.9


def tiles(points: Floats, sections: Ints, size: int) -> list[Ints]:
    """Halve each section across its longest side until no piece has more than `size` spots."""
    pending, done = rows_by_group(sections), []
    while pending:
        rows = pending.pop()
        if len(rows) <= size:
            done.append(rows)
            continue
        piece = points[rows]
        along = piece[:, np.argmax([np.ptp(axis) for axis in piece.T])]
        pending += np.array_split(rows[np.argpartition(along, len(rows) // 2)], 2)
    return done


def batches(
    points: Floats, sections: Ints, size: int, *, pieces: int = TILES_PER_BATCH
) -> list[Ints]:
    """All spots, in sorted batches of about `size` at most, each made of tiles from all over."""
    if len(points) <= size:
        return [np.arange(len(points))]
    parts = tiles(points, sections, size // pieces)
    order = np.random.default_rng(0).permutation(len(parts))
    groups = np.array_split(order, min(len(parts), -(-len(points) // size)))
    return [np.sort(np.concatenate([parts[i] for i in group])) for group in groups]


class Tiling:
    """All spots in groups of tiles, each of which can be given the spots that surround it."""

    def __init__(self, points: Floats, sections: Ints, size: int) -> None:
        self._points, self._tiles = points, tiles(points, sections, size)
        self._sections = np.array([sections[rows[0]] for rows in self._tiles])
        self._low = np.array([points[rows].min(axis=0) for rows in self._tiles])
        self._high = np.array([points[rows].max(axis=0) for rows in self._tiles])
        #: Each group's tiles. Small sections share a group, which has under twice `size` spots.
        self.groups = rows_by_group((np.cumsum([len(rows) for rows in self._tiles]) - 1) // size)

    def surrounded(self, group: Ints, hops: int, neighbours: Sequence[int]) -> tuple[Ints, Ints]:
        """A group's rows, and those with the rows that so many hops reach from them; both sorted.

        A hop leads to one of a spot's nearest, of which each section has its own number.
        """
        own = np.concatenate([self._tiles[tile] for tile in group])
        around = [self._around(tile, hops, neighbours[self._sections[tile]]) for tile in group]
        return np.sort(own), np.unique(np.concatenate([own, *around]))

    def _around(self, tile: int, hops: int, neighbours: int) -> Ints:
        others = self._sections == self._sections[tile]
        others[tile] = False
        if not others.any():
            return self._tiles[tile][:0]
        margin = hops * _hop_length(self._points[self._tiles[tile]], neighbours)
        low, high = self._low[tile] - margin, self._high[tile] + margin
        others &= ((self._high > low) & (self._low < high)).all(axis=1)
        rows = np.concatenate([self._tiles[other] for other in (tile, *np.flatnonzero(others))])
        points = self._points[rows]
        return rows[((points > low) & (points < high)).all(axis=1)]


def _hop_length(points: Floats, neighbours: int) -> float:
    some = points[sample_rows(len(points), MEASURED_SPOTS, np.random.default_rng(0))]
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    lengths, _ = tree.query(some, [min(neighbours + 1, len(points))])
    return float(np.quantile(lengths, SPARSE_TISSUE))
