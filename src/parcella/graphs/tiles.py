"""Compact pieces of tissue, for the steps that work on a part of a large data set at a time."""

import numpy as np

from parcella.core.arrays import Floats, Ints
from parcella.graphs.neighbours import rows_by_group

TILES_PER_BATCH = 8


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
