"""Remove what differs between whole sections, and keep what differs in their make-up.

Centring each section is right only if all hold the same tissue in the same shares. Here a coarse
mixture first says which spots are alike, and sections are compared within its components. A
component that only one section has is compared with nothing, so it is not corrected away.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Ints, sample_rows
from parcella.core.kmeans import group_means, kmeans
from parcella.core.mixture import Mixtures, posteriors
from parcella.core.shards import Shards
from parcella.core.threads import by_spot
from parcella.core.tissue import Frame

COMPONENTS = 8
ROUNDS = 10
# The corrections of several mixtures are averaged, so that no one's borders show.
REPEATS = 3
# The components' variance in each round, as a share of the total. Were they tight, every section
# would get components of its own, and there would be nothing to compare.
SOFTNESS = np.geomspace(0.25, 0.05, 12)
SAMPLED_SPOTS = 2000
LARGEST_GAIN = 4.0
# A component with this share of a section has half of its own shift removed.
HALF_TRUSTED = 0.05


@dataclass(frozen=True)
class Correction:
    """A section shows (the shared values + a shift for each component) × gain + offset."""

    gain: float
    offset: Floats
    shifts: Floats

    def undo(self, values: Floats) -> Floats:
        """Take out the gain and the offset."""
        return (values - self.offset.astype(np.float32)) / np.float32(self.gain)

    def memberships(self, smoothed: Floats, mixture: Mixtures) -> Floats:
        return posteriors(mixture.scores(self.undo(smoothed)))[0]


def align(frames: Shards[Frame], sections: Shards[list[Ints]]) -> Shards[Frame]:
    """The frames after each section's correction, which is estimated from smoothed features."""
    smoothed, rng = frames.map(Frame.smoothed), np.random.default_rng(0)
    samples = smoothed.map(lambda values, parts: [_sample(values, p) for p in parts], sections)
    by_frame = samples.gather()
    fits = [_fit([sample for own in by_frame for sample in own], rng) for _ in range(REPEATS)]
    mixtures, repeats = zip(*fits, strict=True)
    by_section = zip(*repeats, strict=True)
    corrections = frames.holding([[next(by_section) for _ in own] for own in by_frame])
    return frames.map(_corrected, smoothed, sections, mixtures, corrections)


def _sample(values: Floats, rows: Ints) -> Floats:
    return values[rows[sample_rows(len(rows), SAMPLED_SPOTS, np.random.default_rng(0))]]


def _corrected(
    frame: Frame,
    smoothed: Floats,
    sections: list[Ints],
    mixtures: Sequence[Mixtures],
    corrections: list[Sequence[Correction]],
) -> Frame:
    def correct(repeats: Sequence[Correction], rows: Ints) -> Floats:
        own, around = frame.features[rows], smoothed[rows]
        versions = [
            correction.undo(own) - correction.memberships(around, mixture)[0].T @ correction.shifts
            for correction, mixture in zip(repeats, mixtures, strict=True)
        ]
        return np.mean(versions, axis=0)

    aligned = np.empty_like(frame.features)
    for rows, repeats in zip(sections, corrections, strict=True):
        aligned[rows] = by_spot(partial(correct, repeats), rows)
    return frame.with_features(aligned)


def _fit(samples: list[Floats], rng: np.random.Generator) -> tuple[Mixtures, list[Correction]]:
    """EM that alternates between the mixture and the corrections."""
    corrections = [Correction(1.0, sample.mean(axis=0), np.zeros(0)) for sample in samples]
    pooled = np.vstack(list(map(Correction.undo, corrections, samples)))
    pooled = pooled[sample_rows(len(pooled), 2 * SAMPLED_SPOTS, rng)]
    shared = kmeans(pooled, min(COMPONENTS, len(pooled)), rng, starts=2)
    for softness in SOFTNESS:
        mixture = _soft(shared, softness * pooled.var(axis=0).sum())
        memberships = [c.memberships(s, mixture) for c, s in zip(corrections, samples, strict=True)]
        sums = zip(*map(group_means, samples, memberships), strict=True)
        means, sizes = map(np.concatenate, sums)
        shared, corrections = _compare(means, sizes[..., None], corrections)
    return mixture, corrections


def _soft(centres: Floats, variance: float) -> Mixtures:
    """Round components of equal weight."""
    k, d = centres.shape
    return Mixtures(np.full((1, k), 1 / k), centres[None], np.eye(d)[None] / (variance + 1e-12))


def correction_towards(mixture: Mixtures, smoothed: Floats) -> Correction:
    """The gain and offset that bring a new section onto a mixture which stays as it is."""
    sample = _sample(smoothed, np.arange(len(smoothed)))
    correction, centres = Correction(1.0, sample.mean(axis=0), np.zeros(0)), mixture.means[0]
    for softness in SOFTNESS / 4:
        soft = _soft(centres, softness * centres.var(axis=0).sum())
        # Tissue that the mixture has not seen must not drag the rest along.
        distances = soft.distances(correction.undo(sample))
        usual = distances <= 1.5 * abs(np.median(distances))
        means, sizes = group_means(sample, correction.memberships(sample, soft) * usual)
        gain, offset = _regress(means, sizes[..., None], centres, relative=False)
        correction = Correction(gain.item(), offset[0, 0], np.zeros(0))
    return correction


def _compare(
    means: Floats, sizes: Floats, start: list[Correction]
) -> tuple[Floats, list[Correction]]:
    """Shared means and corrections that explain `means` (sections, components, d)."""
    gains = np.array([correction.gain for correction in start])[:, None, None]
    offsets = np.array([correction.offset for correction in start])[:, None]
    for _ in range(ROUNDS):
        shared = (sizes * (means - offsets) / gains).sum(axis=0) / sizes.sum(axis=0)
        gains, offsets = _regress(means, sizes, shared, relative=True)
    trust = sizes / (sizes + HALF_TRUSTED * sizes.sum(axis=1, keepdims=True))
    shifts = ((means - offsets) / gains - shared) * trust
    return shared, list(map(Correction, gains.ravel(), offsets[:, 0], shifts.astype(np.float32)))


def _regress(
    means: Floats, sizes: Floats, shared: Floats, *, relative: bool
) -> tuple[Floats, Floats]:
    """Each section's gain and offset from the shared means; `relative` gains average to one."""
    shares = sizes / sizes.sum(axis=1, keepdims=True)

    def centre_and_spread(values: Floats) -> tuple[Floats, Floats]:
        centres = (shares * values).sum(axis=1, keepdims=True)
        return centres, (shares * np.square(values - centres)).sum(axis=(1, 2), keepdims=True)

    (own_centres, own_spreads), (centres, spreads) = map(centre_and_spread, (means, shared))
    # A section of one kind of tissue has no spread to compare, and keeps a gain of one.
    prior = 0.01 * shared.var(axis=0).sum() + 1e-12
    gains = np.sqrt((own_spreads + prior) / (spreads + prior))
    gains /= np.exp(np.log(gains).mean()) if relative else 1
    gains = np.clip(gains, 1 / LARGEST_GAIN, LARGEST_GAIN)
    return gains, own_centres - gains * centres
