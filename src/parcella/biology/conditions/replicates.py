"""A study's samples: the spots of one replicate under one condition."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from parcella.adapters import inputs
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Ints
from parcella.core.errors import InputError

FEWEST_REPLICATES = 2
FEWEST_SPOTS = 10
REFERENCE_NAMES = ("control", "ctrl", "untreated", "vehicle", "healthy", "normal", "wt", "sham")


@dataclass(frozen=True)
class Design:
    samples: pd.DataFrame  # condition and replicate, as text
    sample_of_spot: Ints  # one past the last sample for a spot without either
    reference: str
    others: list[str]

    def pair(self, condition: str) -> pd.DataFrame:
        """The samples of a condition and of the reference."""
        return self.samples[self.samples["condition"].isin([condition, self.reference])]


def read_design(spots: Labelled, condition: str, replicate: str, reference: str | None) -> Design:
    """The samples, once it is clear that every condition has replicates and none is a spot."""
    conditions, replicates = (_names(spots, key) for key in (condition, replicate))
    names = list(conditions.categories)
    if len(names) < 2:
        raise InputError(f"A comparison needs two conditions, but {condition!r} has {names}.")
    usual = (name for name in names if name.lower() in REFERENCE_NAMES)
    reference = next(usual, names[0]) if reference is None else str(reference)
    if reference not in names:
        raise InputError(f"The reference {reference!r} is not one of the conditions {names}.")
    known = (conditions.codes >= 0) & (replicates.codes >= 0)
    keys = replicates.codes.astype(np.int64) * len(names) + conditions.codes
    present, inverse, sizes = np.unique(keys[known], return_inverse=True, return_counts=True)
    samples = pd.DataFrame(
        {
            "condition": conditions.categories[present % len(names)],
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
    sample_of_spot = np.full(len(keys), len(samples))
    sample_of_spot[known] = inverse
    return Design(samples, sample_of_spot, reference, [name for name in names if name != reference])


def shortage(samples: pd.DataFrame, conditions: list[str]) -> str:
    """The conditions with too few replicates, in words; empty if there is none."""
    counts = {name: (samples["condition"] == name).sum() for name in conditions}
    return " and ".join(f"{name!r} has {n}" for name, n in counts.items() if n < FEWEST_REPLICATES)


def pairs_of(samples: pd.DataFrame) -> pd.DataFrame | None:
    """The samples whose replicate is on both sides, if most replicates are."""
    paired = samples[samples["replicate"].duplicated(keep=False)]
    n_pairs = len(paired) // 2
    return paired if n_pairs >= max(FEWEST_REPLICATES, len(samples) - len(paired) + 1) else None


def _names(spots: Labelled, key: str) -> pd.Categorical:
    return spots.select(inputs.known_names(spots.stored.adata, key)).remove_unused_categories()
