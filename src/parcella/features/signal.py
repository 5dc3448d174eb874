"""Which components carry a spatial signal, and how strongly each spot shows it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from parcella.core.arrays import Floats
from parcella.core.shards import Shards
from parcella.core.threads import over_spots
from parcella.features.reduction import l2_normalise
from parcella.features.settings import Features
from parcella.features.standardise import DEPTH_POWER
from parcella.features.survey import Subsample

KEPT_SIGNAL = 0.98
FEWEST_COMPONENTS = 20
#: A difference of this share of the features' variance counts for half. Less lets smoothed noise
#: pass for domains, and more overlooks those of sparse data.
FAINT = 0.02


def spatial_dimension(components: Shards[Floats], samples: Shards[Subsample]) -> int:
    """How many leading components hold nearly all the covariance between neighbours."""
    cumulative = np.cumsum(np.maximum(components.map(_neighbour_covariance, samples).total(), 0))
    needed = np.searchsorted(cumulative, KEPT_SIGNAL * cumulative[-1]) + 1
    return max(int(needed), FEWEST_COMPONENTS)


def covariance(features: Shards[Floats]) -> Floats:
    """Of features that are centred."""
    scatter = features.map(partial(over_spots, _scatter))
    return scatter.total() / features.n_spots


def _scatter(block: Floats) -> Floats:
    own = block.copy()  # an array that came over the network is unaligned, and rounds otherwise
    return own.T @ own


def total_variance(features: Shards[Floats]) -> float:
    """Of features that are centred."""
    squares = features.map(partial(over_spots, lambda block: np.array(np.vdot(block, block))))
    return float(squares.total()) / features.n_spots + 1e-30


def _neighbour_covariance(components: Floats, sample: Subsample) -> Floats:
    directions = l2_normalise(components[sample.rows])
    directions -= directions.mean(axis=0)
    return np.einsum("ij,ij->j", directions, sample.graph @ directions)


@dataclass(frozen=True)
class Strength:
    """The share of a spot's direction that its depth lets through, relative to the mean.

    The squared length of Poisson-scaled residuals is noise + depth × signal. A shallow spot's
    direction is mostly noise, so its neighbourhood averages to less than the same tissue
    sequenced deeply.
    """

    signal: float
    noise: float

    @classmethod
    def fit(cls, lengths: Floats, depths: Floats, settings: Features) -> Strength | None:
        """From the lengths of the spots' components, if those are balanced residuals."""
        if not (settings.balanced and settings.transform == "residuals"):
            return None
        usual = max(float(depths.mean()), 1e-12)
        design = np.column_stack([depths / usual, np.ones(len(depths))])
        squares = lengths**2 * design[:, 0] ** (2 * DEPTH_POWER - 1)
        signal, noise = np.maximum(np.linalg.lstsq(design, squares)[0], 1e-9).tolist()
        mean = max(float(cls(signal, noise * usual).at(depths).mean()), 1e-12)
        return cls(signal * mean**2, noise * usual * mean**2)

    def at(self, depths: Floats) -> Floats:
        depths = depths.astype(np.float64)
        return np.sqrt(depths / (self.signal * depths + self.noise)).astype(np.float32)
