"""Look-ups among the ids of many spots."""

import numpy as np
import pandas as pd

from parcella.core.arrays import Mask


def among(ids: pd.Index | pd.Series, others: pd.Index | pd.Series) -> Mask:
    """As `ids.isin(others)`, which for pandas' own text takes six seconds for a million others."""
    return np.asarray(ids.astype(object).isin(others.astype(object)))
