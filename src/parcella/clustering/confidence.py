"""How firmly each spot belongs to its domain."""

import numpy as np

from parcella.clustering.ensemble import Ensemble, Scales
from parcella.clustering.refinement import domain_means
from parcella.core.arrays import Floats, Ints
from parcella.core.tissue import Frame, Tissue, features_of
from parcella.features.signal import FAINT, total_variance
from parcella.graphs.diffusion import NEIGHBOURHOOD_STEPS


def confidence(ensemble: Ensemble, scales: Scales, tissue: Tissue, labels: Ints) -> Floats:
    """High only if the mixtures agree, the neighbours agree, and the domain stands out."""
    around = tissue.frames.map(surrounded, tissue.frames.split(labels)).joined()
    return ensemble.agreement(scales, labels) * around * _distinctness(tissue, labels)[labels]


def surrounded(frame: Frame, labels: Ints) -> Floats:
    """The share of each spot's neighbourhood that has its label."""
    shares = frame.diffusion.capped(NEIGHBOURHOOD_STEPS).shares(labels, labels.max() + 1)
    return shares[np.arange(len(labels)), labels]


def _distinctness(tissue: Tissue, labels: Ints) -> Floats:
    """Near 1 for a domain with genes that are clearly higher than in all other spots.

    Background differs from the rest too, but only by what it lacks. Features that are not genes
    have no such sign, and count either way.
    """
    if not labels.any():
        return np.ones(1, np.float32)
    features = features_of(tissue.frames)
    means, sizes = domain_means(features, labels)
    gaps = means - (sizes @ means - sizes[:, None] * means) / (len(labels) - sizes)[:, None]
    if tissue.basis is not None:
        of_genes, of_views = np.hsplit(gaps, [tissue.basis.loadings.shape[1]])
        gaps = np.hstack([np.maximum(of_genes @ tissue.basis.loadings.T, 0), of_views])
    squares = np.square(gaps).sum(axis=1) / total_variance(features)

    return (squares / (squares + FAINT)).astype(np.float32)
