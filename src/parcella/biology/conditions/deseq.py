"""PyDESeq2 on the sums of one domain."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special, stats

from parcella.biology.conditions.strata import Estimate, Stratum, combined
from parcella.biology.conditions.study_design import UntestableError
from parcella.core.arrays import Floats

with warnings.catch_warnings():  # importing PyDESeq2 changes the process's warning filters
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    from parcella.biology.conditions.inference import BatchedInference

LEAST_PRIOR_VARIANCE = 0.25  # of log dispersions, in DESeq2 (Love et al. 2014)


def test_genes(counts: Floats, strata: Sequence[Stratum]) -> pd.DataFrame:
    """A row for each column of `counts`, from the fits of all strata.

    `kept` is False for a gene that PyDESeq2 filters out before it adjusts p-values. `cautious`
    is the p-value with the Wald statistic read as Student's t.
    """
    fits = [_fit(_row_counts(counts, stratum), stratum) for stratum in strata]
    results, estimate = [fit[0] for fit in fits], combined([fit[1] for fit in fits])
    first = results[0]
    # An outlier has no p-value, but it keeps its fold change.
    effect = pd.Series(estimate.effect).fillna(first["log2FoldChange"])
    return pd.DataFrame(
        {
            "base_mean": results[-1]["baseMean"],
            "log2_fold_change": effect,
            "standard_error": pd.Series(estimate.error).fillna(first["lfcSE"]),
            "pval": 2 * stats.norm.sf(np.abs(estimate.effect / estimate.error)),
            "cautious": estimate.pval,
            "kept": np.any([result["padj"].notna() for result in results], axis=0),
        }
    )


def _row_counts(counts: Floats, stratum: Stratum) -> Floats:
    """A pair stands for the geometric mean of its samples, as the model is linear in logarithms.

    Adding a quarter takes the bias out of a Poisson count's root. One sample keeps its counts.
    """
    return np.rint(np.sqrt((counts[stratum.members] + 0.25).prod(axis=0)))


def _fit(counts: Floats, stratum: Stratum) -> tuple[pd.DataFrame, Estimate]:
    if not counts.all(axis=0).any():
        raise UntestableError("no gene is seen there in every replicate")
    # A matrix in place of a formula: the user's names are never parsed.
    design, table = (
        pd.DataFrame(x).rename(index=str, columns=str) for x in (stratum.design, counts)
    )
    inference, contrast = BatchedInference(n_cpus=1), np.eye(design.shape[1])[-1]
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        data = DeseqDataSet(
            counts=table, metadata=design[[]], design=design, inference=inference, quiet=True
        )
        data.deseq2()
        tests = DeseqStats(data, contrast, inference=inference, quiet=True)
        tests.summary()
    for note in {str(note.message) for note in notes}:
        logging.getLogger("parcella").debug("PyDESeq2: %s", note)
    results = tests.results_df.reset_index(drop=True)
    effect = results["log2FoldChange"].where(results["pvalue"].notna())
    freedom = np.full(len(results), _degrees_of_freedom(stratum.freedom, data))
    error = results["lfcSE"].to_numpy() * stratum.widening
    return results, Estimate(effect.to_numpy(), error, freedom)


def _degrees_of_freedom(residual: int, data: DeseqDataSet) -> float:
    """Those of a variance that is known as well as a shrunken dispersion is.

    PyDESeq2 reads the Wald statistic as normal, as if the dispersion were known. With few
    replicates that makes the smallest p-values too small.
    """
    genes = data.var[data.var["genewise_dispersions"] >= 100 * data.min_disp]  # as DESeq2 chooses
    misfit = np.log(genes["genewise_dispersions"] / genes["fitted_dispersions"]).dropna()
    spread = stats.median_abs_deviation(misfit, scale="normal") if len(misfit) else 0
    noise = special.polygamma(1, residual / 2)  # the variance of one gene's log dispersion
    between_genes = max(spread**2 - noise, 0)
    prior = max(between_genes, LEAST_PRIOR_VARIANCE)
    weight = prior / (prior + noise)
    error = weight**2 * noise + (1 - weight) ** 2 * between_genes
    # 2 / error + 1 solves trigamma(df / 2) = error. The dispersions also err upwards, which the
    # factor allows for; it was set on simulations without an effect.
    return 1.5 * (2 / error + 1)
