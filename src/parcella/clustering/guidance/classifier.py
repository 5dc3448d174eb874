"""A classifier that learns from the guided spots and from all the others.

The landmarks' votes give first labels. Linear discriminant analysis then learns from every spot
what sets the domains apart, and labels the spots again, for some rounds.
"""

from dataclasses import dataclass

import numpy as np

from parcella.clustering.guidance.landmarks import Landmarks, evenly
from parcella.clustering.guidance.spot_profiles import Spots
from parcella.core.arrays import Floats, Ints
from parcella.core.kmeans import linear_scores, one_hot, winners
from parcella.core.mixture import from_means, posteriors

ROUNDS = 6
RIDGE = 0.15
VOTE_WEIGHT = 5
#: However few they are, a domain's guided spots weigh this much beside its other spots.
GUIDE_WEIGHT = 0.3
#: The log odds that a guided spot's label is right, before its expression is seen.
TRUST = 5
CENTRING_ROUNDS, CENTRING_AXES, CENTRING_RIDGE = 3, 10, 0.03


@dataclass(frozen=True)
class Classifier:
    landmarks: Landmarks
    weights: Floats
    offsets: Floats

    @classmethod
    def fit(
        cls, spots: Spots, guide: Ints, steps: float, n_landmarks: int, rng: np.random.Generator
    ) -> tuple[Classifier, Floats]:
        """Also the scores of the spots, to which a spot's own label has given no vote."""
        k, x, chosen = guide.max() + 1, spots.profiles, evenly(guide, n_landmarks, rng)
        landmarks, given = Landmarks.fit(spots[chosen], guide[chosen], k), one_hot(guide, k)
        votes = landmarks.votes(spots)
        shares, credible = np.where(guide >= 0, given, winners(votes.copy())), given.copy()
        credible[:, chosen] *= landmarks.trust
        trusted = credible
        votes[:, chosen] = landmarks.left_out
        # The more a tissue was smoothed, the further apart its domains look, and the wider its
        # thin ones. So expression counts for less there, and a domain's size for more.
        temperature, size_weight = max(steps, 1) ** 0.5, max(steps, 1) ** 0.25
        for _ in range(ROUNDS):
            anchors = trusted / trusted.sum(axis=1, keepdims=True)
            sizes = shares.sum(axis=1) + 1
            weights, offsets = _discriminant(x, shares + GUIDE_WEIGHT * sizes[:, None] * anchors)
            tempered = weights / temperature, offsets / temperature + size_weight * np.log(sizes)
            scores = linear_scores(*tempered, x) + VOTE_WEIGHT * votes
            shares = posteriors(scores + TRUST * given)[0]
            trusted = credible * (shares + 1e-6)
        centres = anchors @ x
        axes = _discriminant_axes(weights, centres)
        shifts = _centring(scores, x @ axes, centres @ axes)
        return cls(landmarks, tempered[0], tempered[1] + shifts), scores + shifts[:, None]

    def scores(self, spots: Spots) -> Floats:
        """(k, spots): log posteriors, up to a term for each spot."""
        linear = linear_scores(self.weights, self.offsets, spots.profiles)
        return linear + VOTE_WEIGHT * self.landmarks.votes(spots)


def _discriminant(x: Floats, memberships: Floats) -> tuple[Floats, Floats]:
    """The weights and offsets of Gaussians with one covariance and equal shares."""
    sizes = memberships.sum(axis=1)
    moment = (x.T * memberships.sum(axis=0)) @ x / sizes.sum()
    model = from_means(sizes / sizes.sum(), memberships @ x / sizes[:, None], moment, RIDGE)
    weights = model.means @ model.precision
    return weights, -(weights * model.means).sum(axis=1) / 2


def _discriminant_axes(weights: Floats, centres: Floats) -> Floats:
    """(d, axes): the directions that part the domains most, in units of their spread."""
    weights = weights - weights.mean(axis=0)
    _, spreads, directions = np.linalg.svd((centres - centres.mean(axis=0)) @ weights.T)
    kept = slice(min(len(weights) - 1, CENTRING_AXES))
    return (weights.T @ directions[kept].T / np.sqrt(spreads[kept] + 1e-6)).astype(np.float32)


def _centring(scores: Floats, points: Floats, targets: Floats) -> Floats:
    """Offsets that move the borders until each domain's mean is that of its guided spots.

    A classifier puts a border half way between two guides, so a thin layer takes from a thick
    one. But people draw in the middle of a domain. These are steps of Gauss and Newton.
    """
    k, shifts = len(scores), np.zeros(len(scores), np.float32)
    for _ in range(CENTRING_ROUNDS):
        shares = posteriors(scores + shifts[:, None])[0]
        sizes = shares.sum(axis=1, keepdims=True) + 1
        means = shares @ points / sizes
        # slopes[j, c]: how the mean of domain c moves with the offset of domain j.
        moments = np.stack([(shares * column) @ shares.T for column in (1, *points.T)], axis=-1)
        slopes = ((moments[..., :1] * means - moments[..., 1:]) / sizes).reshape(k, -1)
        gradient = slopes @ (means - targets).ravel() + CENTRING_RIDGE * shifts
        curvature = slopes @ slopes.T + CENTRING_RIDGE * np.eye(k)
        shifts -= np.linalg.solve(curvature, gradient).clip(-2, 2)
    return shifts
