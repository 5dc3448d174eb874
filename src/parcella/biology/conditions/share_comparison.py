"""Differences between conditions in how much of the tissue each domain takes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

from parcella.biology.conditions import description
from parcella.biology.conditions.strata import Estimate, Stratum, combined
from parcella.biology.conditions.study_design import StudyDesign, read_design
from parcella.biology.groups import cross_table, row_shares
from parcella.biology.labelled import Labelled
from parcella.biology.multiple_testing import adjusted
from parcella.core.arrays import Floats

# A share that is the same in all replicates of a side, such as none, is common.
LEAST_SPREAD = 1e-6


def compare_shares(
    adata: AnnData,
    *,
    condition: str,
    replicate: str,
    reference: str | None = None,
    covariates: str | Sequence[str] | None = None,
    paired: bool | None = None,
    key: str = "domain",
) -> pd.DataFrame:
    """Test each domain's share of the tissue between conditions.

    The test is on the arcsine of the root of each replicate's share. It is Welch's t-test, or
    with pairs or covariates the t-test of a linear model.

    Parameters
    ----------
    adata
        Spots with domains.
    condition, replicate, reference, covariates, paired
        As in `parcella.compare`.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    A row per `domain` and `condition`, with `reference`, the mean `share` and `reference_share`,
    the `log2_fold_change` of those means, `pval` and `padj`. `attrs["notes"]` and
    `attrs["methods"]` are as in `parcella.compare`.

    Examples
    --------
    >>> parcella.biology.compare_shares(adata, condition="treatment", replicate="donor")
    """
    spots = Labelled(adata, key)
    design = read_design(spots, condition, replicate, reference, covariates, paired)
    shape = len(design.samples) + 1, len(spots.names)
    shares = row_shares(cross_table(design.sample_of_spot, spots.labels, shape))
    angles, tables = np.arcsin(np.sqrt(shares)), []
    for other in design.others:
        sides = design.sides(other)
        design.note_unused(sides, design.strata(sides, other, design.sample_terms()))
        pval, (changed, usual) = (
            differences(design, sides, other, angles),
            _two(design, sides, other),
        )
        share, usual_share = shares[changed].mean(axis=0), shares[usual].mean(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            fold_change = np.log2(share / usual_share)
        table = {
            "domain": spots.named(np.arange(shape[1])),
            "condition": other,
            "reference": design.reference,
            "share": share,
            "reference_share": usual_share,
            "log2_fold_change": fold_change,
            "pval": pval,
        }
        tables.append(pd.DataFrame(table))
    result = pd.concat(tables, ignore_index=True)
    result["padj"] = adjusted(result["pval"])
    result.attrs = {"notes": design.notes, "methods": description.of_shares(design)}
    return result


def differences(design: StudyDesign, samples: pd.DataFrame, other: str, values: Floats) -> Floats:
    """The p-value of each column of `values`, from some of `design.sides(other)`."""
    strata = design.strata(samples, other, design.sample_terms())
    if design.covariates or design.n_pairs(other):
        return combined([_least_squares(values, stratum) for stratum in strata]).pval
    changed, usual = _two(design, samples, other)
    moments = *_moments(values[changed]), *_moments(values[usual])
    return stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue


def _two(design: StudyDesign, samples: pd.DataFrame, other: str) -> list[pd.Index]:
    return [samples.index[samples["condition"] == name] for name in (other, design.reference)]


def _moments(values: Floats) -> tuple[Floats, Floats, int]:
    return values.mean(axis=0), values.std(axis=0, ddof=1).clip(LEAST_SPREAD), len(values)


def _least_squares(values: Floats, stratum: Stratum) -> Estimate:
    values, inverse = values[stratum.members].mean(axis=0), np.linalg.pinv(stratum.design)
    weights = inverse @ values
    spread = np.linalg.norm(values - stratum.design @ weights, axis=0) / np.sqrt(stratum.freedom)
    error = spread.clip(LEAST_SPREAD) * np.linalg.norm(inverse[-1]) * stratum.widening
    return Estimate(weights[-1], error, np.full(len(error), stratum.freedom))
