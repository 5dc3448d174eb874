"""Which of the tested genes count as markers. Among many spots, almost any gene is significant."""

import numpy as np
import pandas as pd

SIGNIFICANT = 0.05
LEAST_AUC = 0.55
# A gene with few counts cannot reach that AUC. Cohen's h is on a scale that allows for this: 0.2
# is detection in 55 % against 45 % of the spots, which is that AUC, and also in 6 % against 2 %.
LEAST_COHENS_H, LEAST_DETECTED = 0.2, 0.05
LEAST_LOG2_FOLD_CHANGE = 0.25
# With fewer, the normal approximation makes the p-value far too small.
FEWEST_DETECTED = 5
NO_MARKERS = "No markers: no gene is clearly higher here than in the rest of the tissue."


def is_marker(table: pd.DataFrame) -> pd.Series:
    """The rows of a marker table where the gene is clearly higher."""
    inside, outside = table["detected_in"], table["detected_out"]
    cohens_h = 2 * (np.arcsin(np.sqrt(inside)) - np.arcsin(np.sqrt(outside)))
    more_often = (cohens_h >= LEAST_COHENS_H) & (inside >= LEAST_DETECTED)
    return (
        (table["padj"] < SIGNIFICANT)
        & ((table["auc"] >= LEAST_AUC) | more_often)
        & (table["log2_fold_change"] >= LEAST_LOG2_FOLD_CHANGE)
        & (table.get("n_detected", np.inf) >= FEWEST_DETECTED)
    )


def is_depleted(table: pd.DataFrame) -> pd.Series:
    """The rows where it is as clearly lower."""
    mirrored = {"auc": 1 - table["auc"], "log2_fold_change": -table["log2_fold_change"]}
    mirrored |= {"detected_in": table["detected_out"], "detected_out": table["detected_in"]}
    return is_marker(table[["padj"]].assign(**mirrored))


def marker_counts(table: pd.DataFrame, domains: list[str]) -> pd.Series:
    """Each domain's number of markers, in order; missing for one that the table does not test."""
    counts = is_marker(table).groupby(table["domain"], observed=True).sum().rename(str)
    return counts.reindex(domains).astype("Int64").reset_index(drop=True)


def marker_notes(counts: pd.Series) -> np.ndarray:
    return np.where((counts == 0).fillna(False), NO_MARKERS, "")


def top_markers(markers: pd.DataFrame, n: int = 10) -> pd.DataFrame:
    """Keep each domain's best markers.

    Parameters
    ----------
    markers
        The table of `parcella.markers`.
    n
        The most genes to keep for a domain.

    Returns
    -------
    Each domain's first rows with `padj` < 0.05, a `log2_fold_change` of 0.25 or more, a count in
    five or more of its spots, and an effect that matters: an `auc` of 0.55 or more or, for a gene
    with few counts, as clear a rise in detection. A domain may have none.

    Examples
    --------
    >>> parcella.biology.top_markers(parcella.markers(adata), 3)
    """
    good = markers[is_marker(markers)]
    return good.groupby("domain", observed=True).head(n).reset_index(drop=True)
