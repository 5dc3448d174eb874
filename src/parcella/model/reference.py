"""What each domain looks like once smoothed, and the labelling of new tissue by it."""

from dataclasses import dataclass

import numpy as np

from parcella.clustering.confidence import surrounded
from parcella.clustering.ensemble import RIDGE
from parcella.core.arrays import CODE, Floats, Ints, sample_rows
from parcella.core.kmeans import closeness, group_means, kmeans, one_hot, winners
from parcella.core.mixture import Mixtures, from_means, posteriors
from parcella.core.threads import by_spot
from parcella.core.tissue import Frame
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.tiles import batches
from parcella.integration.matching import match_centres

SPOTS_PER_DOMAIN = 1000
SMOOTHED_SPOTS, PIECES = 200_000, 32
SPOTS_PER_PROTOTYPE = 100
MOST_PROTOTYPES = 4
USUAL_SHARE = 0.95
# The same tissue in another section lies so many times as far from the prototypes.
NEW_SECTION = np.array([1, 3])


def typical_rows(points: Floats, frames: Ints, labels: Ints) -> Ints:
    """All of a study or, of a large one, pieces from all over that have enough of each domain."""
    lacking, rows = np.minimum(np.bincount(labels), SPOTS_PER_DOMAIN), []
    for batch in batches(points, frames, SMOOTHED_SPOTS, pieces=PIECES):
        rows.append(batch)
        lacking -= np.bincount(labels[batch], minlength=len(lacking))
        if lacking.max() <= 0:
            break
    return np.sort(np.concatenate(rows))


@dataclass(frozen=True)
class Reference:
    """A mixture with a few prototypes for each domain.

    `usual_distance` is the squared Mahalanobis distance from its nearest prototype that few of the
    training spots exceed.
    """

    mixture: Mixtures
    domains: Ints
    usual_distance: float

    @classmethod
    def fit(cls, smoothed: Floats, labels: Ints, sizes: Ints) -> Reference:
        """From some of the spots; `sizes` counts each domain among all."""
        rng = np.random.default_rng(0)
        samples, means, shares, moment = [], [], [], np.zeros((smoothed.shape[1],) * 2)
        for rows, weight in zip(rows_by_group(labels), sizes / sizes.sum(), strict=True):
            sample = smoothed[rows[sample_rows(len(rows), SPOTS_PER_DOMAIN, rng)]]
            k = int(np.clip(len(sample) // SPOTS_PER_PROTOTYPE, 1, MOST_PROTOTYPES))
            parts = winners(closeness(kmeans(sample, k, rng, starts=2)[None], sample))
            (centres,), (counts,) = group_means(sample, parts)
            moment += weight * (sample.T @ sample) / len(sample)
            samples.append(sample)
            means.append(centres)
            shares.append(weight * counts / counts.sum())
        mixture = from_means(np.hstack(shares)[None], np.vstack(means)[None], moment, RIDGE)
        domains = np.repeat(np.arange(len(means)), [len(centres) for centres in means])
        distances = mixture.distances(np.vstack(samples))
        return cls(mixture, domains, float(np.quantile(distances, USUAL_SHARE)))

    def shift(self, sample: Floats, prior: Floats) -> Floats:
        """What to take from a new section's smoothed spots to lay them on the prototypes."""
        (shares,), (centres,) = self.mixture.shares, self.mixture.means
        spread = (
            shares @ np.square(centres).sum(axis=1)
            + np.linalg.inv(self.mixture.precision[0]).trace()
        )
        return match_centres(sample, prior, centres, spread)

    def label(self, frame: Frame, smoothed: Floats) -> tuple[Ints, Floats, Floats]:
        """Each spot's domain, the share of its neighbourhood with that label, and its familiarity.

        Familiarity is low for a spot far from every prototype.
        """
        labels, distances = (
            by_spot(self._nearest, smoothed),
            by_spot(self.mixture.distances, smoothed),
        )
        limit = np.clip(2 * np.median(distances), *self.usual_distance * NEW_SECTION) + 1e-9
        return labels, surrounded(frame, labels), np.exp(-2 * np.maximum(distances / limit - 1, 0))

    def _nearest(self, spots: Floats) -> Ints:
        owners = one_hot(self.domains, self.domains.max() + 1)
        return (owners @ posteriors(self.mixture.scores(spots))[0][0]).argmax(axis=0).astype(CODE)
