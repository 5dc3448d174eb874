"""What each domain looks like once smoothed, and the labelling of new tissue by it."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from parcella.clustering.ensemble import RIDGE
from parcella.clustering.labelling import Labelling, surrounded
from parcella.core.arrays import CODE, Floats, Ints, sample_rows
from parcella.core.kmeans import closeness, group_means, kmeans, one_hot, winners
from parcella.core.mixture import Mixtures, from_means, posteriors
from parcella.core.shards import Shards
from parcella.core.threads import by_spot
from parcella.core.tissue import Frame, Tissue
from parcella.graphs.neighbours import rows_by_group
from parcella.integration.offsets import correction_towards

SPOTS_PER_DOMAIN = 1000
SPOTS_PER_PROTOTYPE = 100
MOST_PROTOTYPES = 4
USUAL_SHARE = 0.95
WELL_EXPLAINED = 0.5
JUDGED_SPOTS = 100_000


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
    def fit(cls, smoothed: Floats, labels: Ints) -> "Reference":
        rng = np.random.default_rng(0)
        samples, means, shares, moment = [], [], [], np.zeros((smoothed.shape[1],) * 2)
        for rows in rows_by_group(labels):
            sample = smoothed[rows[sample_rows(len(rows), SPOTS_PER_DOMAIN, rng)]]
            k = int(np.clip(len(sample) // SPOTS_PER_PROTOTYPE, 1, MOST_PROTOTYPES))
            parts = winners(closeness(kmeans(sample, k, rng, starts=2)[None], sample))
            (centres,), (sizes,) = group_means(sample, parts)
            weight = len(rows) / len(labels)
            moment += weight * (sample.T @ sample) / len(sample)
            samples.append(sample)
            means.append(centres)
            shares.append(weight * sizes / sizes.sum())
        mixture = from_means(np.hstack(shares)[None], np.vstack(means)[None], moment, RIDGE)
        domains = np.repeat(np.arange(len(means)), [len(centres) for centres in means])
        distances = mixture.distances(np.vstack(samples))
        return cls(mixture, domains, float(np.quantile(distances, USUAL_SHARE)))

    def label(self, tissue: Tissue) -> tuple[Labelling, Shards[Floats]]:
        """Each spot's domain, and its smoothed features in the reference's space.

        Confidence is the share of the neighbourhood with the same label, times familiarity.
        """
        smoothed = tissue.frames.map(self._shifted)
        labels = smoothed.map(partial(by_spot, self._nearest))
        confidence = tissue.frames.map(surrounded, labels).joined()
        confidence = confidence * smoothed.map(self._familiarity).joined() * tissue.patterned
        return Labelling(labels.joined(), confidence), smoothed

    def _shifted(self, frame: Frame) -> Floats:
        smoothed = frame.smoothed()
        return correction_towards(self.mixture, smoothed).undo(smoothed)

    def _nearest(self, spots: Floats) -> Ints:
        owners = one_hot(self.domains, self.domains.max() + 1)
        return (owners @ posteriors(self.mixture.scores(spots))[0][0]).argmax(axis=0).astype(CODE)

    def _familiarity(self, section: Floats) -> Floats:
        """Low for a spot far from every prototype, and for a section whose variation they miss."""
        distances = by_spot(self.mixture.distances, section)
        limit = max(self.usual_distance, 2 * float(np.median(distances)), 1e-9)
        sample = section[sample_rows(len(section), JUDGED_SPOTS, np.random.default_rng(0))]
        nearest = self.mixture.means[0][self.mixture.scores(sample)[0].argmax(axis=0)]
        explained = 1 - np.square(sample - nearest).mean() / (sample.var(axis=0).mean() + 1e-12)
        overall = np.clip(explained / WELL_EXPLAINED, 0, 1)
        return overall * np.exp(-2 * np.maximum(distances / limit - 1, 0))
