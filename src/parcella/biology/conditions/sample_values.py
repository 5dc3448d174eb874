"""Compare any values that each sample has one of, where some samples lack some."""

import numpy as np
import pandas as pd

from parcella.biology.conditions.share_comparison import differences
from parcella.biology.conditions.study_design import StudyDesign, UntestableError
from parcella.biology.multiple_testing import adjusted
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.panels import distinct_rows


def compare_values(
    design: StudyDesign, about: pd.DataFrame, name: str, values: Floats, tested: Floats
) -> pd.DataFrame:
    """`values` is (samples, rows of `about`), with NaN for none. `tested` is their transform."""
    tables = []
    for other in design.others:
        sides = design.sides(other)
        patterns, present = distinct_rows(np.isfinite(values[sides.index]).T)
        for pattern, has in enumerate(present):
            samples, columns = sides[has], np.flatnonzero(patterns == pattern)
            try:
                pval = differences(design, samples, other, tested[:, columns])
            except UntestableError:
                continue
            changed, usual = (
                values[samples.index[samples["condition"] == each]][:, columns]
                for each in (other, design.reference)
            )
            means = changed.mean(axis=0), usual.mean(axis=0)
            with np.errstate(divide="ignore", invalid="ignore"):
                found = {name: means[0], f"reference_{name}": means[1]}
                found |= {"log2_fold_change": np.log2(means[0] / means[1]), "pval": pval}
            table = about.iloc[columns].assign(condition=other, reference=design.reference, **found)
            tables.append(table[np.median(changed, axis=0) + np.median(usual, axis=0) > 0])
    if not sum(map(len, tables)):
        raise InputError("Nothing occurs in two replicates of each condition, to be compared.")
    result = pd.concat(tables).sort_values("pval", kind="stable", ignore_index=True)
    result["padj"] = adjusted(result["pval"])
    result.attrs = {"notes": design.notes, **design.columns}
    return result
