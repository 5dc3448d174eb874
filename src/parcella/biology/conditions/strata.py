"""A difference is measured within the replicates that have both conditions, and between all.

The two estimates are independent, so they are combined by their precision. This is the recovery
of inter-block information in an incomplete block design.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from parcella.core.arrays import Floats, Ints

FEWEST_REPLICATES = 2
TOLERANCE = 1e-6


@dataclass(frozen=True)
class Stratum:
    """A linear model. Each row stands for the mean of two samples, which may be the same one."""

    members: Ints  # (2, rows)
    design: Floats  # (rows, terms), the condition last

    @property
    def freedom(self) -> int:
        return self.design.shape[0] - self.design.shape[1]

    @property
    def widening(self) -> float:
        """For standard errors: the mean of a pair may have only half a sample's variance."""
        return float(np.where(self.members[0] == self.members[1], 1, 0.5).mean() ** -0.5)


@dataclass(frozen=True)
class Estimate:
    """An effect for each gene or domain, its standard error and that error's degrees of freedom."""

    effect: Floats
    error: Floats
    freedom: Floats

    @property
    def pval(self) -> Floats:
        return 2 * stats.t.sf(np.abs(self.effect / self.error), self.freedom)


def stratify(replicates: np.ndarray, changed: Floats, terms: Floats, paired: bool) -> list[Stratum]:
    """The strata in which the condition can be told from the covariates' `terms`."""
    rows, codes = np.arange(len(changed)), pd.factorize(replicates)[0]
    first = np.unique(codes, return_index=True)[1]
    last = len(rows) - 1 - np.unique(codes[::-1], return_index=True)[1]
    pairs = np.flatnonzero(first != last)
    if not paired or len(pairs) < FEWEST_REPLICATES:
        return _stratum(np.array([rows, rows]), changed, terms)
    inside = rows[np.isin(codes, pairs)]
    blocks = np.column_stack([codes[:, None] == pairs, terms])
    within = _stratum(np.array([inside, inside]), changed, blocks)
    return within + _stratum(np.array([first, last]), changed, terms)


def is_confounded(changed: Floats, terms: Floats) -> bool:
    """Whether the covariates alone tell each sample's condition."""
    basis = _basis(terms)
    return bool(np.linalg.norm(changed - basis @ np.linalg.lstsq(basis, changed)[0]) < TOLERANCE)


def combined(estimates: Sequence[Estimate]) -> Estimate:
    """The mean weighted by precision. An estimate that is NaN has no weight.

    The weights are themselves estimates. So Meier's factor widens the error, and the degrees of
    freedom are a harmonic mean: with Satterthwaite's, few pairs pass at 5 % in 7 % of trials.
    """
    effects, errors, freedoms = np.array(
        [[e.effect, e.error, e.freedom] for e in estimates]
    ).swapaxes(0, 1)
    known = np.isfinite(effects) & np.isfinite(errors)
    precisions = np.where(known, errors**-2.0, 0)
    total = np.where(known.any(axis=0), precisions.sum(axis=0), np.nan)
    weights = precisions / total
    meier = 1 + 4 * (weights * (1 - weights) / freedoms).sum(axis=0)
    return Estimate(
        (weights * np.where(known, effects, 0)).sum(axis=0),
        np.sqrt(meier / total),
        1 / (weights / freedoms).sum(axis=0),
    )


def _stratum(members: Ints, changed: Floats, terms: Floats) -> list[Stratum]:
    changed, basis = changed[members].mean(axis=0), _basis(terms[members].mean(axis=0))
    if len(changed) <= basis.shape[1] + 1 or is_confounded(changed, basis):
        return []
    return [Stratum(members, np.column_stack([basis, changed]))]


def _basis(terms: Floats) -> Floats:
    """An intercept, and each term that those before it do not already span."""
    columns = np.column_stack([np.ones(len(terms)), terms])
    kept, spanned = [], np.empty((len(terms), 0))
    for column in columns.T:
        rest = column - spanned @ (spanned.T @ column)
        if (length := np.linalg.norm(rest)) > TOLERANCE:
            kept.append(column)
            spanned = np.column_stack([spanned, rest / length])
    return np.column_stack(kept)
