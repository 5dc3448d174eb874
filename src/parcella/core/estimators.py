"""Fit a scikit-learn estimator so that a seed gives one result on any number of cores."""

import warnings
from typing import Any

from threadpoolctl import threadpool_limits

from parcella.core.arrays import Floats
from parcella.core.threads import threaded


def fit_on_one_core(estimator: Any, points: Floats) -> Any:
    """Threads would add in another order each time. A fit that ran out of rounds still serves."""
    from sklearn.exceptions import ConvergenceWarning

    with threadpool_limits(1, "openmp"), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return threaded(estimator.fit, [points])[0]
