"""Refinement by each spot's own, unsmoothed features, which gives back what smoothing blurred."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from parcella.clustering.vote import keeping_domains
from parcella.core.arrays import CODE, Floats, Ints
from parcella.core.kmeans import label_sums
from parcella.core.mixture import Mixtures, from_means
from parcella.core.shards import Shards
from parcella.core.threads import by_spot, over_spots
from parcella.core.tissue import Frame, features_of
from parcella.features.reduction import row_lengths

ROUNDS = 3
NEIGHBOURHOOD_STEPS = 8
# The weight of a neighbourhood's log share beside a spot's own log-likelihood.
SETTLED_WEIGHT, CANDIDATE_WEIGHT = 8, 1.5
# The log-likelihood by which another domain must win before a spot leaves its own.
SWITCH_MARGIN = 2.0
NEARBY_SHARE, RAREST_SHARE = 0.1, 1e-3
CLOSE_STEPS = 3
ALIKE = 0.6
EXCHANGES = 2
# A candidate domain must explain this many times more than the domain that makes way for it.
EXCHANGE_RATE = 4


def refine_borders(labels: Ints, frames: Shards[Frame]) -> Ints:
    """Settle the borders, then let overlooked small domains replace redundant ones."""
    features = features_of(frames)
    moment = features.map(partial(over_spots, lambda block: block.T @ block)).total()
    refinement = _Refinement(frames, features, moment[None] / len(labels))
    labels = refinement.settle(labels)
    for _ in range(EXCHANGES if labels.any() else 0):
        if (exchanged := refinement.exchange(labels)) is None:
            break
        labels = refinement.settle(exchanged)
    return labels


@dataclass(frozen=True)
class _Refinement:
    """The decisions for the whole study. What each frame does by itself is further down."""

    frames: Shards[Frame]
    features: Shards[Floats]
    moment: Floats

    def model(self, labels: Ints) -> Mixtures:
        return self._gaussians(_tally(self.features, labels, labels.max() + 1))

    def settle(self, labels: Ints) -> Ints:
        first = self.frames.split(labels).placed()
        for _ in range(ROUNDS):
            new = self.frames.map(_settled, self.frames.split(labels), self.model(labels), first)
            labels = keeping_domains(new.joined(), labels)
        return labels

    def exchange(self, labels: Ints) -> Ints | None:
        """The labels with a candidate domain in place of the most redundant domain, if that pays.

        Smoothing hides a niche, and makes a blurred border look like a domain. Unsmoothed, the
        niche explains much and the border next to nothing.
        """
        k, before = int(labels.max()) + 1, self.model(labels)
        added = self._with_candidate(labels, before)
        second = self._second_choices(added)
        pairs = _tally(self.features, added.astype(np.int32) * (k + 1) + second, (k + 1) ** 2)
        pairs = pairs.reshape(k + 1, k + 1, -1)
        own, others = pairs.sum(axis=1), 1 - np.eye(k + 1)[..., None]
        fits = [_fit(self._gaussians(own * others[gone] + pairs[gone])) for gone in range(k)]
        redundant, best = int(np.argmax(fits)), _fit(self._gaussians(own))
        by_chance = self.moment.shape[-1] / len(labels)
        if best - _fit(before) <= EXCHANGE_RATE * max(best - fits[redundant], by_chance):
            return None
        new = np.where(added == redundant, second, added)
        new[new == k] = redundant
        return new if np.bincount(new, minlength=k).all() else None

    def _gaussians(self, tally: Floats) -> Mixtures:
        """One for each domain, all with one covariance and the same prior weight."""
        sizes = tally[None, :, 0] + 1e-6
        means = tally[:, 1:] / sizes[..., None]
        model = from_means(sizes / self.frames.n_spots, means, self.moment, ridge=1e-3)
        return replace(model, shares=np.ones_like(model.shares))

    def _second_choices(self, labels: Ints) -> Ints:
        """Each spot's likeliest other domain nearby, or else the one that its own touches most."""
        k, own = labels.max() + 1, self.frames.split(labels).placed()
        shares = self.frames.map(_shares, own, k)
        contacts = _tally(shares, labels, k)[:, 1:]
        np.fill_diagonal(contacts, 0)
        model, most_touched = self.model(labels), contacts.argmax(axis=1)
        return self.features.map(
            partial(by_spot, partial(_second, model, most_touched)), own, shares
        ).joined()

    def _with_candidate(self, labels: Ints, model: Mixtures) -> Ints:
        """A further label on the spots that share the strongest pattern left unexplained."""
        k = labels.max() + 1
        alike = _strongest(self.frames.map(_unexplained, self.frames.split(labels), model))
        added = keeping_domains(np.where(alike, k, labels), labels)
        for _ in range(ROUNDS):
            new = self.frames.map(_regrown, self.frames.split(added), self.model(added))
            added = keeping_domains(new.joined(), added)
        return keeping_domains(np.where(added == k, k, labels), labels)


def _tally(values: Shards[Floats], labels: Ints, k: int) -> Floats:
    """(k, 1 + d): the number of spots that have each label, and the sum of their values."""
    sums = values.map(partial(over_spots, partial(label_sums, k=k)), values.split(labels)).total()
    return np.column_stack([np.bincount(labels, minlength=k), sums])


def _fit(model: Mixtures) -> float:
    """Twice the mean log-likelihood of the features, up to a constant."""
    return float(np.linalg.slogdet(model.precision[0])[1])


def _strongest(patterns: Shards[Floats]) -> Ints:
    """Ones for the spots whose pattern is like the strongest."""
    peaks = patterns.map(lambda values: values[[row_lengths(values).argmax()]]).joined()
    peak = peaks[row_lengths(peaks).argmax()]
    for _ in range(ROUNDS):
        alike = patterns.map(lambda x, p: (x @ p >= ALIKE * p @ p).astype(CODE), peak).joined()
        size, *sums = _tally(patterns, alike, 2)[1]
        peak = np.float32(sums) / np.float32(size)
    return alike


def _likelihoods(model: Mixtures, features: Floats) -> Floats:
    """(spots, k) log-likelihoods, up to a term for each spot."""
    return np.ascontiguousarray(model.scores(features)[0].T)


def _shares(frame: Frame, labels: Ints, k: int) -> Floats:
    return frame.diffusion.capped(NEIGHBOURHOOD_STEPS).shares(labels, k)


def _settled(frame: Frame, labels: Ints, model: Mixtures, first: Ints) -> Ints:
    """Move spots whose features clearly belong next door: a widened thin layer narrows.

    The noisier the data, the more the evidence of a spot's closest neighbours counts too.
    """
    own = by_spot(partial(_likelihoods, model), frame.features)
    close = frame.diffusion.capped(CLOSE_STEPS).smooth(own)
    pooling = min(frame.diffusion.steps / 2, SETTLED_WEIGHT)

    def choose(own: Floats, close: Floats, shares: Floats, first: Ints) -> Ints:
        scores = own + pooling * close + SETTLED_WEIGHT * np.log(shares + RAREST_SHARE)
        scores[np.arange(len(first)), first] += SWITCH_MARGIN
        return scores.argmax(axis=1).astype(CODE)

    return by_spot(choose, own, close, _shares(frame, labels, own.shape[1]), first)


def _regrown(frame: Frame, labels: Ints, model: Mixtures) -> Ints:
    def choose(features: Floats, shares: Floats) -> Ints:
        scores = _likelihoods(model, features) + CANDIDATE_WEIGHT * np.log(shares + RAREST_SHARE)
        return scores.argmax(axis=1).astype(CODE)

    return by_spot(choose, frame.features, _shares(frame, labels, model.shares.size))


def _second(
    model: Mixtures, most_touched: Ints, features: Floats, labels: Ints, shares: Floats
) -> Ints:
    nearby, spots = shares > NEARBY_SHARE, np.arange(len(labels))
    nearby[spots, labels] = False
    nearby[spots, most_touched[labels]] = True
    return np.where(nearby, _likelihoods(model, features), -np.inf).argmax(axis=1).astype(CODE)


def _unexplained(frame: Frame, labels: Ints, model: Mixtures) -> Floats:
    whitening = np.linalg.cholesky(model.precision[0]).astype(np.float32)
    means = model.means[0].astype(np.float32)
    residuals = by_spot(lambda x, own: (x - means[own]) @ whitening, frame.features, labels)
    return frame.diffusion.capped(CLOSE_STEPS).smooth(residuals)
