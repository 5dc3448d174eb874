"""How like the guided sections a spot, or a whole section, is."""

from dataclasses import dataclass

import numpy as np

from parcella.clustering.guidance.spot_profiles import squared_distances
from parcella.core.arrays import Floats, Ints, Mask, sample_rows
from parcella.core.kmeans import kmeans

PROTOTYPES, FITTED_SPOTS = 12, 2000
# A squared distance from the nearest prototype, over the variance of the guided sections. Further
# sections of a donor lie at 0.2 to 0.5, another donor's at 0.7, and other tumours at 1 to 15.
FAMILIAR = 0.6
LEAST_FAMILIAR = 1 / 3


@dataclass(frozen=True)
class Familiarity:
    prototypes: Floats
    limit: float

    @classmethod
    def fit(cls, profiles: Floats, rng: np.random.Generator) -> Familiarity:
        """`profiles` are of any spots of the sections that have a guide."""
        sample = profiles[sample_rows(len(profiles), FITTED_SPOTS, rng)]
        prototypes = kmeans(sample, min(PROTOTYPES, len(sample)), rng, starts=1)
        return cls(prototypes, FAMILIAR * float(sample.var(axis=0).sum()) + 1e-6)

    def __call__(self, profiles: Floats) -> Floats:
        """1 for a spot like those of the guided sections, and falling to 0."""
        distances = squared_distances(self.prototypes, profiles).min(axis=0)
        return np.exp(-2 * np.maximum(distances / self.limit - 1, 0))


def unlike_frames(familiar: Floats, frames: Ints, n_frames: int) -> Mask:
    """Those that have few spots like the guided sections', as another patient's may."""
    return np.bincount(frames, (familiar == 1) - LEAST_FAMILIAR, n_frames) < 0
