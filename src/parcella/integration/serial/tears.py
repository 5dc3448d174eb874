"""Lay one section on another, piece by piece where it is torn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints
from parcella.integration.serial.likeness import FEWEST_PATCHES, LEAST_AGREEMENT, Likeness
from parcella.integration.serial.patterns import Pattern
from parcella.integration.serial.pose_search import best_pose
from parcella.integration.serial.poses import Pose
from parcella.integration.serial.section_patches import SectionPatches

#: In pitches: a wider gap parts two pieces.
GAP = 2.5
#: A smaller share of the section has too little pattern to be placed, and follows its neighbour.
SMALLEST_PIECE = 0.05
#: A piece leaves the others only if that makes its match this many times better.
WORTH_MOVING = 1.2


@dataclass(frozen=True)
class Laying:
    """A pose for each piece, the largest first. A spot goes with the nearest of `anchors`."""

    poses: Sequence[Pose]
    anchors: Floats
    pieces: Ints

    @classmethod
    def whole(cls, pose: Pose) -> Laying:
        return cls([pose], np.zeros((1, 2)), np.zeros(1, np.intp))

    @property
    def moved_pieces(self) -> int:
        return sum(pose is not self.poses[0] for pose in self.poses)

    def __call__(self, points: Floats) -> Floats:
        laid = self.poses[0](points)
        if self.moved_pieces:
            pieces = self.pieces[KDTree(self.anchors).query(points)[1]]
            for piece, pose in enumerate(self.poses):
                laid[pieces == piece] = pose(points[pieces == piece])
        return laid


def pieces_of(patches: SectionPatches) -> list[Ints]:
    """The rows of each piece that is large enough to be placed, the largest first."""
    starts, ends = patches.tree.query_pairs(GAP * patches.pitch, output_type="ndarray").T
    graph = sparse.coo_array((np.ones(len(starts)), (starts, ends)), (len(patches),) * 2)
    codes = connected_components(graph, directed=False)[1]
    sizes = np.bincount(codes)
    count = (sizes >= max(SMALLEST_PIECE * len(patches), FEWEST_PATCHES)).sum()
    return [np.flatnonzero(codes == code) for code in np.argsort(-sizes, kind="stable")[:count]]


def best_laying(
    fixed: SectionPatches, moving: SectionPatches, mirrorings: Sequence[bool]
) -> Laying:
    """Each piece in turn may take a better place on the tissue that the larger ones leave free."""
    together, pieces = best_pose(fixed, moving, mirrorings), pieces_of(moving)
    if len(pieces) < 2:
        return Laying.whole(together)
    poses: list[Pose] = []
    for rows in pieces:
        piece = moving[rows]
        if poses:
            poses.append(_better(fixed, piece, poses[0], [poses[0].mirrored]))
        else:
            poses.append(_better(fixed, piece, together, mirrorings))
        fixed = fixed[~fixed.under(piece.at(poses[-1](piece.points)))]
    codes = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    return Laying(poses, moving.points[np.concatenate(pieces)], codes)


def _better(
    free: SectionPatches, piece: SectionPatches, usual: Pose, mirrorings: Sequence[bool]
) -> Pose:
    if len(free) < FEWEST_PATCHES:
        return usual
    own, pattern = best_pose(free, piece, mirrorings), Pattern.of(free)
    moving, staying = (pattern.match(p(piece.points), piece.values)[0].sum() for p in (own, usual))
    fits = Likeness.of(free, piece.at(own(piece.points))).suffices(LEAST_AGREEMENT)
    return own if fits and moving > WORTH_MOVING * staying else usual
