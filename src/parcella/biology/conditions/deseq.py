"""PyDESeq2 on the sums of one domain."""

import logging
import warnings

import numpy as np
import pandas as pd
from scipy import special

from parcella.core.arrays import Floats, Mask
from parcella.core.probabilities import benjamini_hochberg

with warnings.catch_warnings():  # importing PyDESeq2 changes the process's warning filters
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    from parcella.biology.conditions.inference import BatchedInference

COLUMNS = {
    "baseMean": "base_mean",
    "log2FoldChange": "log2_fold_change",
    "lfcSE": "standard_error",
    "pvalue": "pval",
    "padj": "padj",
}


def test_genes(
    counts: Floats, changed: Mask, blocks: np.ndarray | None
) -> tuple[pd.DataFrame, float]:
    """The `changed` samples against the others, within `blocks`.

    Gives PyDESeq2's row for each column of `counts`, and one p-value for any change at all.
    """
    # A matrix in place of a formula: the user's names are never parsed.
    design = pd.DataFrame({"intercept": 1.0, "changed": changed.astype(float)})
    if blocks is not None:
        design = design.join(pd.get_dummies(pd.factorize(blocks)[0], drop_first=True, dtype=float))
    design = design.rename(index=str, columns=str)
    table = pd.DataFrame(counts).rename(index=str, columns=str)
    inference = BatchedInference(n_cpus=1)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        data = DeseqDataSet(
            counts=table, metadata=design[[]], design=design, inference=inference, quiet=True
        )
        data.deseq2()
        tests = DeseqStats(data, np.eye(design.shape[1])[1], inference=inference, quiet=True)
        tests.summary()
    for note in {str(note.message) for note in notes}:
        logging.getLogger("parcella").debug("PyDESeq2: %s", note)
    results = tests.results_df.reset_index(drop=True)
    freedom = _degrees_of_freedom(len(design) - design.shape[1], data.uns)
    cautious = 2 * special.stdtr(freedom, -results["stat"][results["padj"].notna()].abs())
    simes = benjamini_hochberg(cautious).min(initial=1)
    return results[list(COLUMNS)].rename(columns=COLUMNS), simes


def _degrees_of_freedom(residual: int, fit: dict) -> float:
    """Those of a variance that is known as well as a shrunken dispersion is.

    PyDESeq2 reads the Wald statistic as normal, as if the dispersion were known. With few
    replicates that makes the smallest p-values too small, so here it is read as Student's t.
    """
    noise = special.polygamma(1, residual / 2)  # the variance of one gene's log dispersion
    between_genes = max(np.nan_to_num(fit["_squared_logres"]) - noise, 0)
    weight = fit["prior_disp_var"] / (fit["prior_disp_var"] + noise)
    error = weight**2 * noise + (1 - weight) ** 2 * between_genes
    # 2 / error + 1 solves trigamma(df / 2) = error. The dispersions also err upwards, which the
    # factor allows for; it was set on simulations without an effect.
    return 1.5 * (2 / error + 1)
