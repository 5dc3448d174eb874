"""Where a further guided spot would settle most of what is in doubt."""

import numpy as np

from parcella.clustering.guidance.landmarks import NOISE, similarity
from parcella.clustering.guidance.spot_profiles import Spots
from parcella.core.arrays import Floats, Ints

SUGGESTIONS = 10
#: Tissue that is far from every guide may be labelled surely, and wrongly.
LEAST_DOUBT = 0.2


def suggested(candidates: Spots, doubts: Floats, known: Spots) -> Ints:
    """The best candidates first, each chosen as if those before it were guided already.

    A label at one spot tells about all that resemble it and no guided spot. The best is the one
    that takes away most variance of the Gaussian process, summed over the spots in doubt.
    """
    to_known = similarity(candidates, known)
    inverse = np.linalg.inv(similarity(known, known) + NOISE * np.eye(len(known), dtype=np.float32))
    covariance = similarity(candidates, candidates) - to_known @ inverse @ to_known.T
    chosen: list[int] = []
    for _ in range(min(SUGGESTIONS, len(candidates))):
        variances = covariance.diagonal() + NOISE
        gains = np.square(covariance) @ (doubts + LEAST_DOUBT) / variances
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        covariance -= np.outer(covariance[best], covariance[best] / variances[best])
    return np.array(chosen, np.intp)
