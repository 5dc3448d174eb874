"""A study's samples: the spots of one replicate under one condition."""

import numpy as np
import pandas as pd

from parcella.biology.conditions.strata import FEWEST_REPLICATES
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Ints
from parcella.core.errors import InputError

FEWEST_SPOTS = 10


def read_samples(spots: Labelled, condition: str, replicate: str) -> tuple[pd.DataFrame, Ints]:
    """Each sample's condition and replicate, and each spot's sample.

    A spot without either gets the number after the last sample. Every condition must have
    replicates, and a replicate must not be a spot.
    """
    conditions, replicates = spots.groups(condition), spots.groups(replicate)
    names = list(conditions.categories)
    if len(names) < 2:
        raise InputError(f"A comparison needs two conditions, but {condition!r} has {names}.")
    known = (conditions.codes >= 0) & (replicates.codes >= 0)
    keys = replicates.codes.astype(np.int64) * len(names) + conditions.codes
    present, inverse, sizes = np.unique(keys[known], return_inverse=True, return_counts=True)
    samples = pd.DataFrame(
        {
            "condition": pd.Categorical.from_codes(present % len(names), names),
            "replicate": replicates.categories[present // len(names)],
        }
    )
    if len(sizes) and np.median(sizes) < FEWEST_SPOTS:
        raise InputError(
            f"Most values of {replicate!r} cover under {FEWEST_SPOTS} spots. "
            "A replicate is a donor or a section, never a spot."
        )
    if short := shortage(samples, names):
        raise InputError(
            f"A comparison needs two replicates a side, but by {replicate!r} {short}. "
            "Spots of one sample are not replicates."
        )
    of_spot = np.full(len(keys), len(samples))
    of_spot[known] = inverse
    return samples, of_spot


def shortage(samples: pd.DataFrame, conditions: list[str]) -> str:
    """The conditions with too few replicates, in words; empty if there is none."""
    counts = {name: (samples["condition"] == name).sum() for name in conditions}
    return " and ".join(f"{name!r} has {n}" for name, n in counts.items() if n < FEWEST_REPLICATES)


def listed(samples: pd.DataFrame) -> str:
    """Samples by name, for a sentence."""
    return ", ".join(f"{row.replicate} ({row.condition})" for row in samples.itertuples())
