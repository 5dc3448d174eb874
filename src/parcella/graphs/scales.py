"""How far each frame is smoothed. Frames of one platform and depth share a scale."""

import numpy as np
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Sparse, sample_rows
from parcella.core.shards import Shards
from parcella.features.reduction import column_means
from parcella.features.survey import Subsample
from parcella.graphs.diffusion import choose_steps
from parcella.graphs.neighbours import NEIGHBOURS, rows_by_group
from parcella.graphs.operators import subgraph
from parcella.graphs.tiles import batches

SAMPLED_SPOTS = 30_000
SAMPLED_TILES = 32
PACKING_SPOTS = 500
# The quantile of distances that is of spots in the interior, even in a narrow strip of tissue.
INTERIOR = 0.2
#: Frames are of different platforms if no chain of smaller ratios links their depths, or packings.
PLATFORM_GAPS = np.log([3, 1.25])
# A piece of a section can lie further from its platform than whole sections do.
PIECE_GAPS = 1.5


def subsample(graph: Sparse, points: Floats) -> Subsample:
    rows = batches(points, np.zeros(len(points), np.int8), SAMPLED_SPOTS, pieces=SAMPLED_TILES)[0]
    return Subsample(rows, subgraph(graph, rows))


def own_steps(features: Floats, sample: Subsample) -> int:
    values = features[sample.rows]
    return choose_steps(sample.graph, values - column_means(values))


def packing(points: Floats, sample: Subsample) -> float:
    """The sixth nearest spot's distance over the second's, in whatever units.

    It is 1 on Visium's hexagons, 1.4 on a square grid and about 2 among cells.
    """
    points = points[sample.rows]
    some = points[sample_rows(len(points), PACKING_SPOTS, np.random.default_rng(0))]
    ranks = np.minimum([3, NEIGHBOURS + 1], len(points))
    near, far = np.quantile(KDTree(points).query(some, ranks)[0], INTERIOR, axis=0)
    return float(far / near) if near else 1.0


def platforms(traits: Floats) -> Ints:
    """A code for each frame, from its row of depth and packing."""
    codes = np.empty(traits.shape, np.intp)
    for values, gap, code in zip(np.log(traits).T, PLATFORM_GAPS, codes.T, strict=True):
        order = np.argsort(values)
        code[order] = np.cumsum(np.diff(values[order], prepend=values.min()) > gap)
    return np.unique(codes, axis=0, return_inverse=True)[1].ravel()


def shared_steps(steps: Shards[int], traits: Floats) -> Shards[int]:
    """For each frame, the geometric mean of what the frames of its platform would choose."""
    codes, sizes = platforms(traits), np.array(steps.sizes)
    means = np.bincount(codes, sizes * np.log1p(steps.gather())) / np.bincount(codes, sizes)
    return steps.holding(np.rint(np.expm1(means))[codes].astype(int).tolist())


def scale_table(steps: Floats, traits: Floats) -> Floats:
    """A row for each platform: its median depth and packing, and its steps."""
    table = np.column_stack([traits, steps])
    return np.array([np.median(table[rows], axis=0) for rows in rows_by_group(platforms(traits))])


def known_steps(table: Floats, depth: float, packed: float) -> float | None:
    """The steps of the platform in a `scale_table` that a frame is of, if there is one."""
    gaps = (np.abs(np.log(table[:, :2] / [depth, packed])) / PLATFORM_GAPS).max(axis=1)
    return float(table[gaps.argmin(), 2]) if gaps.min() <= PIECE_GAPS else None
