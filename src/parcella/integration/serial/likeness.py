"""How well two sections agree as they lie."""

from dataclasses import dataclass

import numpy as np

from parcella.integration.serial.section_patches import SectionPatches

#: Between the real series and the pairs of different donors in benchmarks/alignment.py.
LEAST_AGREEMENT = 0.6
#: A smaller overlap shows nothing.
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
    def of(cls, one: SectionPatches, other: SectionPatches) -> Likeness:
        pitch = max(one.pitch, other.pitch)
        one, other = one.pooled(pitch), other.pooled(pitch)
        first, second = one[one.under(other)], other[other.under(one)]
        overlap = max(len(first) / len(one), len(second) / len(other))
        if min(len(first), len(second)) < FEWEST_PATCHES:
            return cls(0.0, overlap)
        within = [each.covariance(each).trace() for each in (first, second)]
        if min(within) <= 0:
            return cls(0.0, overlap)
        across = (first.covariance(second) + second.covariance(first)).trace() / 2
        return cls(float(np.clip(across / np.sqrt(np.prod(within)), 0, 1)), overlap)

    def needed(self, least_agreement: float) -> float:
        """The smaller the overlap, the more poses it was picked from, and the better it must be."""
        return float(1 - (1 - least_agreement) * np.sqrt(self.overlap))

    def suffices(self, least_agreement: float) -> bool:
        """At 0, anything does."""
        enough = self.agreement >= self.needed(least_agreement) and self.overlap >= LEAST_OVERLAP
        return enough or least_agreement == 0
