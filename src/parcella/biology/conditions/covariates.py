"""Columns of `obs` that a comparison allows for, as numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from parcella.adapters import inputs
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Ints, Sparse
from parcella.core.errors import InputError

MOST_NUMBERED_GROUPS = 3


@dataclass(frozen=True)
class Covariate:
    name: str
    terms: Sparse  # (spots, terms): a standardised quantity, or an indicator of each group
    is_quantity: bool

    def __str__(self) -> str:
        form = "a quantity" if self.is_quantity else f"{self.terms.shape[1]} groups"
        return f"{self.name!r} (as {form})"


def read_covariate(spots: Labelled, name: str, samples: pd.DataFrame, of_spot: Ints) -> Covariate:
    """Floats are a quantity. Other numbers are one if they seldom repeat, like ages.

    A sample sheet gives all its columns as text, and batches are often numbered.
    """
    groups, used = spots.groups(name), of_spot < len(samples)
    if (unknown := used & (groups.codes < 0)).any():
        replicate = samples["replicate"][of_spot[unknown][0]]
        raise InputError(f"The covariate {name!r} has no value for spots of {replicate!r}.")
    present, codes = np.unique(groups.codes[used], return_inverse=True)
    numbers = pd.to_numeric(groups.categories[present], errors="coerce").to_numpy(float)
    many = len(present) > max(MOST_NUMBERED_GROUPS, samples["replicate"].nunique() / 2)
    is_float = inputs.column(spots.stored.adata, name).dtype.kind == "f"
    if is_quantity := bool(np.isfinite(numbers).all() and (many or is_float)):
        values, codes = ((numbers - numbers.mean()) / (numbers.std() or 1))[codes], 0 * codes
    elif len(present) > len(samples):
        raise InputError(
            f"The covariate {name!r} has {len(present):,} groups, but there are only "
            f"{len(samples)} samples."
        )
    else:
        values = np.ones(len(codes))
    terms = sparse.csr_array((values, (np.flatnonzero(used), codes)), (len(used), codes.max() + 1))
    return Covariate(name, terms, is_quantity)
