"""How firmly each spot belongs to its domain."""

import numpy as np

from parcella.clustering.ensemble import Ensemble, Scales
from parcella.clustering.refinement import domain_means
from parcella.core.arrays import Floats, Ints
from parcella.core.tissue import Frame, Tissue, features_of
from parcella.features.signal import FAINT, covariance
from parcella.graphs.diffusion import NEIGHBOURHOOD_STEPS

# Cohen's medium effect, in standard deviations of the gene that varies most.
CLEAR_GAP = 0.5


def confidence(ensemble: Ensemble, scales: Scales, tissue: Tissue, labels: Ints) -> Floats:
    """High only if the mixtures agree, the neighbours agree, and the domain stands out."""
    around = tissue.frames.map(surrounded, tissue.frames.split(labels)).joined()
    return ensemble.agreement(scales, labels) * around * _distinctness(tissue, labels)[labels]


def surrounded(frame: Frame, labels: Ints) -> Floats:
    """The share of each spot's neighbourhood that has its label."""
    shares = frame.diffusion.capped(NEIGHBOURHOOD_STEPS).shares(labels, labels.max() + 1)
    return shares[np.arange(len(labels)), labels]


def _distinctness(tissue: Tissue, labels: Ints) -> Floats:
    """Near 1 for a domain that differs from all other spots, by more than what it lacks.

    Only genes have a sign that tells background from tissue. Other features count either way.
    Both gaps count by their square, as shares of a variance do.
    """
    if not labels.any():
        return np.ones(1, np.float32)
    features = features_of(tissue.frames)
    (means, sizes), spread = domain_means(features, labels), covariance(features)
    gaps = means - (sizes @ means - sizes[:, None] * means) / (len(labels) - sizes)[:, None]
    squares = np.square(gaps).sum(axis=1)
    distinct = squares / (squares + FAINT * spread.trace() + 1e-30)
    if tissue.basis is not None and (genes := tissue.basis.loadings).shape[1] == len(spread):
        clear = CLEAR_GAP * np.sqrt((genes @ spread * genes).sum(axis=1).max()) + 1e-30
        distinct *= np.clip((gaps @ genes.T).max(axis=1) / clear, 0, 1) ** 2
    return distinct.astype(np.float32)
