"""A way to lay a section down: mirrored or not, turned and shifted."""

from dataclasses import dataclass

import numpy as np

from parcella.core.arrays import Floats


@dataclass(frozen=True)
class Pose:
    """x changes its sign if `mirrored`; then comes a turn about the origin, and then the shift."""

    angle: float = 0.0
    mirrored: bool = False
    shift: Floats | float = 0.0

    def __call__(self, points: Floats) -> Floats:
        cos, sin, sign = np.cos(self.angle), np.sin(self.angle), -1 if self.mirrored else 1
        return points @ np.array([[sign * cos, sign * sin], [-sin, cos]]) + self.shift

    @classmethod
    def about(cls, centre: Floats, angle: float, mirrored: bool, target: Floats) -> Pose:
        """The pose that brings `centre` to `target`."""
        return cls(angle, mirrored, target - cls(angle, mirrored)(centre))

    def undone(self) -> Pose:
        angle = self.angle if self.mirrored else -self.angle
        return Pose.about(self(np.zeros(2)), angle, self.mirrored, np.zeros(2))
