"""The pose in which one section matches another best, wherever it starts."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from scipy import fft
from scipy.optimize import minimize

from parcella.core.arrays import Floats
from parcella.integration.serial.patterns import Pattern, painted
from parcella.integration.serial.poses import Pose
from parcella.integration.serial.section_patches import SectionPatches

ANGLES = 60
#: Across the larger section. At its rim, one angle is then about two pixels from the next.
SEARCH_PIXELS = 40
CANDIDATES = 6
#: The share of the mean match that a patch must beat to be worth moving onto the other section.
#: At 0, sections that overlap in part are drawn over each other; at 1, outlines count for nothing.
TOLL = 0.8


def best_pose(fixed: SectionPatches, moving: SectionPatches, mirrorings: Sequence[bool]) -> Pose:
    """Every turn and shift is tried coarsely, and the best few are polished."""
    coarse = Pattern.of(fixed, 2 * max(fixed.radius, moving.radius) / SEARCH_PIXELS)
    fine, peaks = Pattern.of(fixed), _peaks(coarse, moving.pooled(coarse.pixel), mirrorings)
    pose = max((_polished(fine, moving, each, 0) for each in peaks), key=itemgetter(0))[1]
    for _ in range(2):
        toll = TOLL * fine.mean_match(pose(moving.points), moving.values)
        pose = _polished(fine, moving, pose, toll)[1]
    return pose


def _peaks(pattern: Pattern, moving: SectionPatches, mirrorings: Sequence[bool]) -> list[Pose]:
    """For one turn, a Fourier transform gives the match at all shifts at once."""
    reach = moving.radius / pattern.pixel
    shape = tuple(fft.next_fast_len(n + int(2 * reach) + 2, True) for n in pattern.cover.shape)
    spectrum = fft.rfft2(pattern.pixels, shape, axes=(0, 1))
    found = []
    for mirrored in mirrorings:
        poses, matches = [], []
        for angle in np.linspace(0, 2 * np.pi, ANGLES, endpoint=False):
            turned = Pose(angle, mirrored)(moving.points - moving.centre) / pattern.pixel
            # Painted backwards, which turns the convolution into a correlation.
            own = fft.rfft2(painted(reach - turned, moving.values, shape), axes=(0, 1))
            shifts = fft.irfft2(np.einsum("xyc,xyc->xy", spectrum, own), shape)
            best = np.array(np.unravel_index(shifts.argmax(), shape))
            target = pattern.origin + (best - reach) * pattern.pixel
            poses.append(Pose.about(moving.centre, angle, mirrored, target))
            matches.append(shifts.max())
        peaks = matches >= np.maximum(np.roll(matches, 1), np.roll(matches, -1))
        found += [(matches[i], poses[i]) for i in np.flatnonzero(peaks)]
    return [pose for _, pose in sorted(found, key=itemgetter(0), reverse=True)[:CANDIDATES]]


def _polished(
    pattern: Pattern, moving: SectionPatches, start: Pose, toll: float
) -> tuple[float, Pose]:
    """The total match of the nearest pose that no small move improves, and that pose."""
    target, per_radian = start(moving.centre), moving.radius / 2 / pattern.pixel

    def pose(move: Floats) -> Pose:
        """A unit of each of the three numbers moves the patches by about a pixel."""
        angle = start.angle + move[2] / per_radian
        return Pose.about(moving.centre, angle, start.mirrored, target + move[:2] * pattern.pixel)

    def loss(move: Floats) -> tuple[float, Floats]:
        points = pose(move)(moving.points)
        matches, slopes = pattern.match(points, moving.values, toll)
        x, y = (points - points.mean(axis=0)).T
        torque = (x @ slopes[:, 1] - y @ slopes[:, 0]) / per_radian
        return -float(matches.sum()), -np.append(slopes.sum(axis=0) * pattern.pixel, torque)

    limits = {"ftol": 1e-5, "maxfun": 40}
    result = minimize(loss, np.zeros(3), jac=True, method="L-BFGS-B", options=limits)
    return -result.fun, pose(result.x)
