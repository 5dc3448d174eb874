"""A smooth bending of a section, for the stretch that cutting and mounting cause."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from parcella.core.arrays import Floats
from parcella.integration.serial.patterns import Pattern
from parcella.integration.serial.section_patches import SectionPatches

#: Along each side of the section. The bumps are as wide as they are apart.
BUMPS = 7
#: Moving every bump by the section's radius would cost this many times the whole match.
STIFFNESS = 3


@dataclass(frozen=True)
class Warp:
    """A sum of Gaussian bumps on a square grid; `heights` is (BUMPS, BUMPS, 2)."""

    centre: Floats
    radius: float
    heights: Floats

    def __call__(self, points: Floats) -> Floats:
        in_x, in_y = self.bumps(points)
        return points + _displacements(in_x, in_y, self.heights)

    def bumps(self, points: Floats) -> Floats:
        """(2, points, BUMPS): a bump is the product of one curve in x and one in y."""
        places = (points - self.centre).T / self.radius * (BUMPS - 1) / 2 + (BUMPS - 1) / 2
        return np.exp(-np.square(places[..., None] - np.arange(BUMPS)) / 2) / np.sqrt(2 * np.pi)


def best_warp(fixed: SectionPatches, moving: SectionPatches) -> Warp:
    """For a section that already lies on the other. It gains nothing by overlapping more."""
    pattern = Pattern.of(fixed)
    flat = Warp(moving.centre, moving.radius, np.zeros((BUMPS, BUMPS, 2)))
    (in_x, in_y), toll = flat.bumps(moving.points), pattern.mean_match(moving.points, moving.values)
    cost = STIFFNESS * abs(toll) * len(moving) / (BUMPS * moving.radius / pattern.pixel) ** 2

    def loss(pixels: Floats) -> tuple[float, Floats]:
        points = moving.points + _displacements(in_x, in_y, pixels * pattern.pixel)
        matches, slopes = pattern.match(points, moving.values, toll)
        pulls = in_x.T @ (in_y[:, :, None] * slopes[:, None]).reshape(len(points), -1)
        bending = cost * pixels @ pixels
        return float(bending - matches.sum()), 2 * cost * pixels - pulls.ravel() * pattern.pixel

    start = flat.heights.ravel()
    result = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxfun": 60})
    return replace(flat, heights=result.x.reshape(flat.heights.shape) * pattern.pixel)


def _displacements(in_x: Floats, in_y: Floats, heights: Floats) -> Floats:
    along_y = (in_x @ heights.reshape(BUMPS, -1)).reshape(-1, BUMPS, 2)
    return np.einsum("pb,pbc->pc", in_y, along_y)
