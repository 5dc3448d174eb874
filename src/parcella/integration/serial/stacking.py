"""Join the frames of a stack, so that spots have neighbours in the sections above and below."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.study import Study
from parcella.core.threads import threaded
from parcella.core.tissue import Frame, Join, Tissue
from parcella.graphs.diffusion import Diffusion
from parcella.graphs.neighbours import nearest_across, rows_by_group
from parcella.integration.serial.likeness import Likeness
from parcella.integration.serial.section_patches import SectionPatches, pitch_of, room_of

#: In each of the two sections next to its own, as a ball in a pile has.
NEIGHBOURS_ACROSS = 3


def stacked(tissue: Tissue, study: Study) -> Tissue:
    """With a frame for each of the study's stacks, in place of one for each level."""
    if not study.stacks:
        return tissue
    levels, frames, joins = tissue.frames.gather(), [], []
    for members in rows_by_group(np.array(study.stacks)):
        frame, found = _joined([levels[i] for i in members])
        frames.append(frame)
        joins += [
            Join(study.levels[lower], study.levels[upper], each.agreement, each.overlap)
            for (lower, upper), each in zip(pairwise(members), found, strict=True)
        ]
    sizes = [len(frame.points) for frame in frames]
    shards = replace(tissue.frames, parts=frames, sizes=sizes)
    return replace(tissue, frames=shards.placed(), joins=joins)


@dataclass(frozen=True)
class _Face:
    """The spots at a level's top or bottom: all of them, unless the section is thick."""

    rows: Ints
    points: Floats
    patches: SectionPatches
    pitch: float

    @classmethod
    def of(cls, level: Frame, top: bool) -> _Face:
        z = level.points[:, 2]
        depths = z.max() - z if top else z - z.min()
        rows = np.flatnonzero(depths <= room_of(level.points))
        points, features = level.points[rows, :2], level.features[rows]
        return cls(
            rows, points, SectionPatches.from_spots(points, features, features), pitch_of(points)
        )


def _joined(levels: Sequence[Frame]) -> tuple[Frame, list[Likeness]]:
    seams = threaded(lambda pair: _seam(*pair), list(pairwise(levels)))
    parts: list[list[Sparse | None]] = [[None] * len(levels) for _ in levels]
    for i, level in enumerate(levels):
        parts[i][i] = level.diffusion.graph
    for i, (links, _) in enumerate(seams):
        parts[i][i + 1], parts[i + 1][i] = links, sparse.csr_array(links.T)
    graph = sparse.block_array(parts, format="csr")
    sizes = [len(level.points) for level in levels]
    steps = round(np.average([level.diffusion.steps for level in levels], weights=sizes))
    features = np.concatenate([level.features for level in levels])
    frame = Frame(features, _closed_up(levels), Diffusion.over(graph, steps))
    return frame, [likeness for _, likeness in seams]


def _seam(lower: Frame, upper: Frame) -> tuple[Sparse, Likeness]:
    """(lower spots, upper spots): links that weigh as much as the two levels agree."""
    below, above = _Face.of(lower, top=True), _Face.of(upper, top=False)
    likeness = Likeness.of(below.patches, above.patches)
    n_lower, n_upper = len(lower.points), len(upper.points)
    upwards = _links(below, above, (n_lower, n_upper))
    downwards = _links(above, below, (n_upper, n_lower))
    links = sparse.csr_array(upwards.maximum(downwards.T)) * np.float32(likeness.agreement)
    links.eliminate_zeros()
    return links, likeness


def _links(face: _Face, other: _Face, shape: tuple[int, int]) -> Sparse:
    starts, ends = nearest_across(face.points, other.points, NEIGHBOURS_ACROSS, other.pitch)
    rows = face.rows[starts].astype(np.int32), other.rows[ends].astype(np.int32)
    return sparse.csr_array((np.ones(len(starts), np.float32), rows), shape)


def _closed_up(levels: Sequence[Frame]) -> Floats:
    """The points with the levels one pitch apart, for the methods that look for the nearest."""
    points, top = [], 0.0
    for level in levels:
        points.append(level.points - [0, 0, level.points[:, 2].min() - top])
        top = points[-1][:, 2].max() + pitch_of(level.points)
    return np.concatenate(points)
