"""Which components carry a spatial signal, and how strongly each spot shows it."""

import numpy as np

from parcella.core.arrays import Floats
from parcella.core.shards import Shards
from parcella.features.extraction import Subsample
from parcella.features.reduction import l2_normalise, row_lengths
from parcella.features.standardise import DEPTH_POWER

KEPT_SIGNAL = 0.98
FEWEST_COMPONENTS = 20


def spatial_dimension(components: Shards[Floats], samples: Shards[Subsample]) -> int:
    """How many leading components hold nearly all the covariance between neighbours."""
    cumulative = np.cumsum(np.maximum(components.map(_neighbour_covariance, samples).total(), 0))
    needed = np.searchsorted(cumulative, KEPT_SIGNAL * cumulative[-1]) + 1
    return max(int(needed), FEWEST_COMPONENTS)


def _neighbour_covariance(components: Floats, sample: Subsample) -> Floats:
    directions = l2_normalise(components[sample.rows])
    directions -= directions.mean(axis=0)
    return np.einsum("ij,ij->j", directions, sample.graph @ directions)


def signal_strength(components: Floats, depths: Floats) -> Floats:
    """The share of a spot's direction that its depth lets through, relative to the mean.

    The squared length of Poisson-scaled residuals is noise + depth × signal. A shallow spot's
    direction is mostly noise, so its neighbourhood averages to less than the same tissue
    sequenced deeply.
    """
    design = np.column_stack([depths / max(depths.mean(), 1e-12), np.ones(len(depths))])
    squares = row_lengths(components) ** 2 * design[:, 0] ** (2 * DEPTH_POWER - 1)
    signal, noise = np.maximum(np.linalg.lstsq(design, squares)[0], 1e-9)
    strength = np.sqrt(design[:, 0] / (signal * design[:, 0] + noise))
    return (strength / max(strength.mean(), 1e-12)).astype(np.float32)
