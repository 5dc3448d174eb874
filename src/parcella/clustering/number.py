"""How many domains: those asked for, or the number with the best evidence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parcella.clustering.ensemble import Ensemble
from parcella.core.arrays import Floats, Ints, sample_rows
from parcella.core.errors import InputError
from parcella.core.kmeans import group_means, one_hot
from parcella.core.progress import track
from parcella.core.shards import Shards

MOST_DOMAINS = 200
CANDIDATES = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 17, 20, 24, 30)
ALWAYS_TRIED = 10
PATIENCE = 3
SMALLEST_MEAN_SIZE = 10
JUDGED_SPOTS = 5000
# What each e-fold rise in the number must earn in stability and explained variance.
COST = 0.12
TIE = 0.01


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


def weigh_numbers(
    sample: Sequence[Floats], n_spots: int, seed: int
) -> tuple[pd.DataFrame, dict[int, Ensemble]]:
    """A row of evidence for each candidate tried, and the ensembles fitted on the way."""
    rows = sample_rows(len(sample[0]), JUDGED_SPOTS, np.random.default_rng(seed))
    ensembles: dict[int, Ensemble] = {}
    evidence: dict[int, dict[str, float]] = {}

    def best_after(k: int) -> int:
        ensembles[k] = Ensemble.fit(sample, n_spots, k, seed)
        evidence[k] = _score(ensembles[k], [scale[rows] for scale in sample])
        return max(evidence, key=lambda number: evidence[number]["score"])

    most = max(n_spots // SMALLEST_MEAN_SIZE, CANDIDATES[0])
    candidates = [k for k in CANDIDATES if k <= most]
    for k in track(candidates, "Choosing the number of domains"):
        best = best_after(k)
        if k >= ALWAYS_TRIED and candidates.index(k) - candidates.index(best) >= PATIENCE:
            break
    while skipped := [
        k for k in (best - 1, best + 1) if 1 < k < max(evidence) and k not in evidence
    ]:
        best = best_after(skipped[0])
    return pd.DataFrame([{"n_domains": k} | evidence[k] for k in sorted(evidence)]), ensembles


def ranked(evidence: pd.DataFrame) -> list[int]:
    """The numbers, best first. A tie goes to the larger: domains are easier to merge than split."""
    falling = evidence.sort_values("score", ascending=False, kind="stable")
    numbers = falling["n_domains"].tolist()
    chosen = max(numbers[: (falling["score"] >= falling["score"].max() - TIE).sum()])
    return [chosen, *(number for number in numbers if number != chosen)]


def _score(ensemble: Ensemble, spots: Sequence[Floats]) -> dict[str, float]:
    points, k = spots[0], ensemble.k
    labels = ensemble.consensus([Shards.of([scale]) for scale in spots])
    members = ensemble.scores(spots).argmax(axis=1)
    stability = float(np.mean([adjusted_rand(labels, member) for member in members]))
    centred = points - points.mean(axis=0)
    means, sizes = group_means(centred, one_hot(labels[None], k))
    explained = float(np.square(means[0]).sum(axis=1) @ sizes[0] / np.square(centred).sum())
    score = stability + explained - COST * np.log(k)
    return {"score": score, "stability": stability, "explained": explained}


def adjusted_rand(one: Ints, other: Ints) -> float:
    """scikit-learn's score, without the second that its import takes."""
    width = np.intp(other.max()) + 1
    both, left, right = (
        float(counts @ (counts - 1))
        for counts in (np.bincount(one * width + other), np.bincount(one), np.bincount(other))
    )
    chance = left * right / (len(one) * (len(one) - 1))
    return (both - chance) / room if (room := (left + right) / 2 - chance) else 1.0
