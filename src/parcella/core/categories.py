"""Labels that are held as pandas' categories."""

import numpy as np
import pandas as pd


def without_unused(labels: pd.Categorical) -> pd.Categorical:
    """As `remove_unused_categories`, which sorts all the codes even if it removes nothing."""
    seen = np.zeros(len(labels.categories) + 1, bool)
    seen[labels.codes] = True
    return labels if seen[:-1].all() else labels.remove_unused_categories()
