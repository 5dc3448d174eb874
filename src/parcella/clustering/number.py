"""How many domains: those asked for, or the number with the best evidence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parcella.clustering.consensus import consensus
from parcella.clustering.ensemble import Ensemble
from parcella.core.arrays import Floats, Ints, sample_rows, weighted_means
from parcella.core.errors import InputError
from parcella.core.kmeans import group_means, one_hot
from parcella.core.progress import track
from parcella.core.shards import Shards
from parcella.core.tissue import Frame
from parcella.features.signal import FAINT

MOST_DOMAINS = 200
CANDIDATES = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 17, 20, 24, 30, 40, 50)
PATIENCE = 4
#: No domain is added, nor any number tried, that would have fewer.
FEWEST_SPOTS = 10
JUDGED_SPOTS = 5000
# More weight on the mixtures' agreement gives two or three broad domains, and less cuts gradients.
STABILITY_WEIGHT = 0.5
# What k domains must earn, in units of ln(k + 1), in a tissue of one patch. More gives fewer.
COST = 0.75


def requested_numbers(n_domains: int | Sequence[int] | None, n_spots: int) -> list[int]:
    """The numbers asked for, checked and without repeats; none if the number is to be chosen."""
    if n_domains is None:
        return []
    numbers = np.atleast_1d(n_domains)
    if numbers.dtype.kind not in "iu" or numbers.min() < 1:
        raise InputError(f"The number of domains must be a whole number from 1, not {n_domains!r}.")
    if numbers.max() > n_spots:
        raise InputError(f"{numbers.max()} domains were asked for, but there are {n_spots} spots.")
    if numbers.max() > MOST_DOMAINS:
        raise InputError(f"{numbers.max()} domains were asked for; the limit is {MOST_DOMAINS}.")
    return list(dict.fromkeys(numbers.tolist()))


def price_of(frames: Shards[Frame]) -> float:
    """The share of the spatial pattern that k domains must explain, in units of ln(k + 1).

    Smoothing merges the spots into patches. The fewer those are, the more of them any division
    explains by chance.
    """
    patches = frames.map(lambda frame: len(frame.points) / max(frame.diffusion.steps, 1)).gather()
    return float(COST / min(sum(patches), JUDGED_SPOTS) ** 0.25)


def weigh_numbers(
    sample: Sequence[Floats], features: Floats, frames: Ints, n_spots: int, price: float, seed: int
) -> tuple[pd.DataFrame, dict[int, Ensemble]]:
    """A row of evidence for each candidate tried, and the ensembles fitted on the way.

    `sample` holds some spots at each scale, `features` the same spots unsmoothed, and
    `frames` the frame of each.
    """
    rows = sample_rows(len(features), JUDGED_SPOTS, np.random.default_rng(seed))
    ensembles: dict[int, Ensemble] = {}
    evidence: dict[int, dict[str, float]] = {}

    def best_after(k: int) -> int:
        ensembles[k] = Ensemble.fit(sample, n_spots, k, seed)
        explained, stability = _merits(
            ensembles[k], [scale[rows] for scale in sample], features[rows], frames[rows]
        )
        score = explained + STABILITY_WEIGHT * stability - price * float(np.log1p(k))
        evidence[k] = {"score": score, "stability": stability, "explained": explained}
        return max(evidence, key=lambda number: evidence[number]["score"])

    most = max(n_spots // FEWEST_SPOTS, CANDIDATES[0])
    candidates = [k for k in CANDIDATES if k <= most]
    for k in track(candidates, "Choosing the number of domains"):
        if candidates.index(k) - candidates.index(best := best_after(k)) > PATIENCE:
            break
    while skipped := [
        k for k in (best - 1, best + 1) if 1 < k < max(evidence) and k not in evidence
    ]:
        best = best_after(skipped[0])
    return pd.DataFrame([{"n_domains": k} | evidence[k] for k in sorted(evidence)]), ensembles


def _merits(
    ensemble: Ensemble, spots: Sequence[Floats], features: Floats, frames: Ints
) -> tuple[float, float]:
    """How much the domains explain, and how stable they are."""
    labels = consensus(ensemble, [Shards.of([scale]) for scale in spots])
    members = ensemble.scores(spots).argmax(axis=1)
    stability = float(np.mean([adjusted_rand(labels, member) for member in members]))
    smoothed, unsmoothed = (_explained(x, labels, frames) for x in (spots[0], features))
    # Smoothing makes any pattern look strong and stable. The unsmoothed features show if it is so.
    clarity = unsmoothed / (unsmoothed + FAINT * smoothed + 1e-30)
    return clarity * smoothed, clarity * stability


def _explained(values: Floats, labels: Ints, frames: Ints) -> float:
    """The mean of what the domains explain of the whole study, and within its frames.

    By the first alone, telling two patients apart would explain most of what there is.
    """
    means, _ = weighted_means(values, np.ones(len(values)), frames, frames.max() + 1)
    return (_between(values, labels) + _between(values - means[frames], labels)) / 2


def _between(values: Floats, labels: Ints) -> float:
    """The share of the variance that lies between the domains."""
    centred = values - values.mean(axis=0)
    (means,), (sizes,) = group_means(centred, one_hot(labels[None], labels.max() + 1))
    return float(np.square(means).sum(axis=1) @ sizes / (np.square(centred).sum() + 1e-30))


def adjusted_rand(one: Ints, other: Ints) -> float:
    """scikit-learn's score, without the second that its import takes."""
    width = np.intp(other.max()) + 1
    both, left, right = (
        float(counts @ (counts - 1))
        for counts in (np.bincount(one * width + other), np.bincount(one), np.bincount(other))
    )
    chance = left * right / (len(one) * (len(one) - 1))
    return (both - chance) / room if (room := (left + right) / 2 - chance) else 1.0
