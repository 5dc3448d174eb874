"""From a frame's principal components to the features that are smoothed."""

import numpy as np

from parcella.core.arrays import Floats, Sparse
from parcella.core.tissue import Frame
from parcella.features.reduction import l2_normalise
from parcella.features.settings import Features
from parcella.features.signal import Strength
from parcella.graphs.diffusion import Diffusion

# Nearly empty tissue is amplified by no more than the inverse of this.
WEAKEST_SIGNAL = 0.25


def balanced(components: Floats, settings: Features) -> Floats:
    """So that no spot outweighs its neighbours."""
    return l2_normalise(components) if settings.balanced else components


def frame_of(
    features: Floats,
    depths: Floats | None,
    points: Floats,
    graph: Sparse,
    steps: float,
    strength: Strength | None,
) -> Frame:
    """With a `strength`, shallow neighbourhoods are scaled up to count as deep ones do."""
    diffusion = Diffusion.over(graph, steps)
    if strength is not None and depths is not None:
        features = (
            features / np.maximum(diffusion.smooth(strength.at(depths)), WEAKEST_SIGNAL)[:, None]
        )
    return Frame(features, points, diffusion)
