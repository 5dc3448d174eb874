"""How well two sections agree as they lie."""

from dataclasses import dataclass

import numpy as np

from parcella.graphs.neighbours import NEIGHBOURS
from parcella.integration.serial.section_patches import Patches

#: Serial sections of five tissues had 0.77 or more, and sections of different donors up to 0.61.
LEAST_AGREEMENT = 0.65
#: A smaller overlap can agree by chance, since it was chosen among all poses.
LEAST_OVERLAP = 0.25
FEWEST_PATCHES = 20


@dataclass(frozen=True)
class Likeness:
    """`overlap` is the share of the smaller section that lies on the other.

    `agreement` is a patch's covariance with its neighbours in the other section, over that with
    the neighbours in its own. Noise is in neither, so it means the same at any depth of counts.
    """

    agreement: float = 0.0
    overlap: float = 0.0

    @classmethod
    def of(cls, one: Patches, other: Patches) -> "Likeness":
        pitch = max(one.pitch, other.pitch)
        one, other = one.pooled(pitch), other.pooled(pitch)
        first, second = one[one.under(other)], other[other.under(one)]
        overlap = max(len(first) / len(one), len(second) / len(other))
        if min(len(first), len(second)) < FEWEST_PATCHES:
            return cls(0.0, overlap)
        within = _covariance(first, first), _covariance(second, second)
        if min(within) <= 0:
            return cls(0.0, overlap)
        across = (_covariance(first, second) + _covariance(second, first)) / 2
        return cls(float(np.clip(across / np.sqrt(np.prod(within)), 0, 1)), overlap)

    def suffices(self, least_agreement: float) -> bool:
        """At 0, anything does."""
        enough = self.agreement >= least_agreement and self.overlap >= LEAST_OVERLAP
        return enough or least_agreement == 0


def _covariance(patches: Patches, others: Patches) -> float:
    ranks = np.arange(1, NEIGHBOURS + 1) + (others is patches)
    around = others.features[others.tree.query(patches.points, ranks)[1]].mean(axis=1)
    return float(np.vdot(patches.features - patches.features.mean(axis=0), around) / len(patches))
