"""Label every spot after a guide, and say where the guide is doubtful or wanting."""

from dataclasses import dataclass

import numpy as np

from parcella.clustering.guidance.classifier import Classifier
from parcella.clustering.guidance.familiarity import Familiarity, unlike_frames
from parcella.clustering.guidance.landmarks import evenly
from parcella.clustering.guidance.spot_profiles import Scaler, SpotProfiles, Spots
from parcella.clustering.guidance.suggestions import suggested
from parcella.clustering.guidance.undescribed import with_named_rivals, with_new_domains
from parcella.clustering.labelling import Labelling, by_size
from parcella.core.arrays import CODE, Floats, Ints, Mask, sample_rows
from parcella.core.mixture import posteriors
from parcella.core.threads import by_spot

SAMPLED_SPOTS, SAMPLED_GUIDES, CANDIDATES = 10_000, 2000, 800
#: There are so many landmarks that comparing each with every spot stays within the budget.
LANDMARKS, COMPARISONS = (64, 400), 50_000_000
#: A guided spot is contradicted if the rest of the data give its label less than this chance.
CONTRADICTED = 0.1
#: A classifier that learned from its own labels is too sure of them, by this factor in log odds.
CAUTION = 4


@dataclass(frozen=True)
class Guided:
    """The guide's codes come first, and then those of further domains, from the largest down."""

    labelling: Labelling
    #: For each guided spot that the data contradict, the domain that they suggest; else -1.
    contradicted: Ints
    #: The spots where a stroke would help most, the best first, and their second-best domains.
    suggestions: Ints
    rivals: Ints
    #: The frames that are unlike the guided ones as a whole.
    unlike: Mask


def follow(
    profiles: SpotProfiles, guide: Ints, fixed: Mask, n_domains: int | None, seed: int
) -> Guided:
    """`guide` has every code from 0 up on some spot, and -1 on the spots that it says nothing of.

    The spots that are `fixed` keep their labels. The guide's others only serve as examples.
    """
    rng, n_spots, n_named = np.random.default_rng(seed), len(guide), guide.max() + 1
    rows = np.union1d(sample_rows(n_spots, SAMPLED_SPOTS, rng), evenly(guide, SAMPLED_GUIDES, rng))
    (spots, scaler), parts = profiles.sample(rows), profiles.parts
    described = np.isin(spots.frames, spots.frames[guide[rows] >= 0])
    familiarity = Familiarity.fit(spots.profiles[described], rng)
    familiar = familiarity(spots.profiles)
    unlike = unlike_frames(np.maximum(familiar, described), spots.frames, len(parts.sizes))

    # What sets another patient's section apart is no evidence of a further domain.
    seeds, searched = guide[rows], ~unlike[spots.frames] | (n_domains is not None)
    seeds[searched] = with_new_domains(spots.profiles[searched], seeds[searched], n_domains, rng)
    n_landmarks = int(np.clip(COMPARISONS // n_spots, *LANDMARKS))
    if seeds.max() >= n_named and not described.all():
        named = Classifier.fit(spots, guide[rows], profiles.steps, n_landmarks, rng)[1].argmax(0)
        seeds = with_named_rivals(spots.profiles, seeds, named, ~described, rng)
    classifier, scores = Classifier.fit(spots, seeds, profiles.steps, n_landmarks, rng)
    verdicts = np.empty((n_spots, 4), np.float32)
    if len(rows) < n_spots:
        own = parts.holding(range(len(parts.sizes))), parts.split(guide)
        verdicts = parts.map(_judged, *own, scaler, classifier, familiarity).joined()
    verdicts[rows] = _verdicts(scores, guide[rows], familiar)
    likeliest, chance, own_chance, familiar = verdicts.T

    labels = np.where(fixed, guide, likeliest).astype(CODE)
    while (lost := ~np.isin(seeds, labels[rows]) & (seeds >= 0)).any():
        labels[rows[lost]] = seeds[lost]
    order = np.arange(len(scores), dtype=CODE)
    if (new := labels >= n_named).any():
        order[labels[new]] = n_named + by_size(labels[new] - n_named)
    confidence = np.where(fixed, own_chance, chance * np.maximum(familiar, new))
    doubted = fixed & (own_chance < CONTRADICTED) & (likeliest != guide)

    unguided = np.flatnonzero(~fixed[rows])
    some = unguided[sample_rows(len(unguided), CANDIDATES, rng)]
    best = some[suggested(spots[some], 1 - confidence[rows[some]], classifier.landmarks.spots)]
    return Guided(
        Labelling(order[labels], confidence),
        np.where(doubted, order[likeliest.astype(CODE)], -1),
        rows[best],
        order[scores[:, best].argsort(axis=0)[-min(2, len(scores))]],
        unlike,
    )


def _judged(
    parts: list[Floats],
    frame: int,
    guide: Ints,
    scaler: Scaler,
    classifier: Classifier,
    familiarity: Familiarity,
) -> Floats:
    def judge(given: Ints, *values: Floats) -> Floats:
        profiles = scaler(*values[:-1])
        scores = classifier.scores(Spots(profiles, values[-1], np.full(1, frame)))
        return _verdicts(scores, given, familiarity(profiles))

    return by_spot(judge, guide, *parts)


def _verdicts(scores: Floats, guide: Ints, familiar: Floats) -> Floats:
    """Columns: the likeliest domain, its chance, that of the guide's domain, and familiarity."""
    chances, index = posteriors(scores / CAUTION)[0], np.arange(len(guide))
    likeliest = chances.argmax(axis=0)
    columns = likeliest, chances[likeliest, index], chances[guide, index], familiar
    return np.column_stack(columns).astype(np.float32)
