"""Differences between conditions, with the donor or section as the replicate."""

import logging

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from parcella.biology.conditions.replicates import FEWEST_SPOTS, pairs_of, read_design, shortage
from parcella.biology.groups import cross_table, group_sums, row_shares
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.probabilities import benjamini_hochberg
from parcella.core.progress import track

FEWEST_COUNTS = 10


def compare(
    adata: AnnData,
    *,
    condition: str,
    replicate: str,
    reference: str | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Test genes between conditions within each domain, with PyDESeq2 on sums per replicate.

    Parameters
    ----------
    condition, replicate
        Columns of `obs`. Where most replicates occur under both conditions, the test is paired.
        With `condition=key` the domains themselves are compared, and `domain` is "all".
    reference
        What each other condition is compared with: by default one named like "control", else
        the first.

    Returns
    -------
    A row per `domain`, `condition` and `gene`, best first, with `reference` and PyDESeq2's
    `base_mean`, `log2_fold_change`, `standard_error`, `pval` and `padj_in_domain`. Use `padj`,
    which also allows for the number of domains. `attrs["skipped"]` names the domains that could
    not be tested, and why.

    Examples
    --------
    >>> table = parcella.compare(adata, condition="treatment", replicate="donor")
    >>> table.query("padj < 0.05")
    """
    from parcella.biology.conditions.deseq import test_genes

    spots = Labelled(adata, key, layer)
    study = read_design(spots, condition, replicate, reference)
    names, labels = (["all"], 0) if condition == key else (spots.names, spots.labels)
    shape = len(names), len(study.samples) + 1
    groups = labels * shape[1] + study.sample_of_spot
    sizes = np.bincount(groups, minlength=shape[0] * shape[1]).reshape(shape)
    sums = np.rint(group_sums(spots.counts(), groups, sizes.size)).reshape(*shape, -1)
    tables, any_change, skipped = [], [], {}
    for code, domain in enumerate(track(names, "Comparing conditions")):
        for other in study.others:
            samples = study.pair(other)
            large = (sizes[code] >= FEWEST_SPOTS) & (sums[code].sum(axis=1) >= FEWEST_COUNTS)
            samples = samples[large[samples.index]]
            if short := shortage(samples, [study.reference, other]):
                skipped[domain] = f"of replicates with {FEWEST_SPOTS} spots there, {short}"
                continue
            paired = pairs_of(samples)
            samples = samples if paired is None else paired
            counts = sums[code, samples.index]
            if not counts.all(axis=0).any() or counts.sum(axis=0).max() < FEWEST_COUNTS:
                skipped[domain] = "no gene is seen there in every replicate"
                continue
            genes = counts.sum(axis=0) >= FEWEST_COUNTS
            blocks = None if paired is None else samples["replicate"].to_numpy()
            changed = (samples["condition"] == other).to_numpy()
            table, pval = test_genes(counts[:, genes], changed, blocks)
            any_change.append(pval)
            about = {"domain": domain, "gene": spots.genes[genes], "condition": other}
            table = pd.DataFrame(about | {"reference": study.reference}).join(table)
            tables.append(table.sort_values("pval", kind="stable"))
    reasons = [f"Domain {domain!r} was not compared: {why}." for domain, why in skipped.items()]
    if not tables:
        raise InputError(f"No domain can be compared. {reasons[0]}")
    # A gene counts only if its domain shows a change among all the domains tested.
    for table, gate in zip(tables, benjamini_hochberg(any_change), strict=True):
        table["padj_in_domain"] = table["padj"]
        table["padj"] = table["padj"].clip(lower=gate)
    for reason in reasons:
        logging.getLogger("parcella").warning("%s", reason)
    result = pd.concat(tables, ignore_index=True).astype({"domain": pd.CategoricalDtype(names)})
    result.attrs["skipped"] = skipped
    return result


def compare_shares(
    adata: AnnData,
    *,
    condition: str,
    replicate: str,
    reference: str | None = None,
    key: str = "domain",
) -> pd.DataFrame:
    """Test each domain's share of the tissue between conditions.

    The options are those of `compare`. The test is Welch's, or the paired t-test, on the arcsine
    of the root of each replicate's share.

    Returns
    -------
    A row per `domain` and `condition`, with `reference`, the mean `share` and `reference_share`,
    `log2_fold_change`, `pval` and `padj`.

    Examples
    --------
    >>> parcella.biology.compare_shares(adata, condition="treatment", replicate="donor")
    """
    spots = Labelled(adata, key)
    study = read_design(spots, condition, replicate, reference)
    shape = len(study.samples) + 1, len(spots.names)
    shares = row_shares(cross_table(study.sample_of_spot, spots.labels, shape))
    tables = []
    for other in study.others:
        paired = pairs_of(study.pair(other))
        samples = study.pair(other) if paired is None else paired
        changed, usual = (
            shares[samples.index[samples["condition"] == name]] for name in (other, study.reference)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            fold_change = np.log2(changed.mean(axis=0) / usual.mean(axis=0))
        table = {
            "domain": spots.named(np.arange(shape[1])),
            "condition": other,
            "reference": study.reference,
            "share": changed.mean(axis=0),
            "reference_share": usual.mean(axis=0),
            "log2_fold_change": fold_change,
            "pval": _t_test(changed, usual, paired=paired is not None),
        }
        tables.append(pd.DataFrame(table))
    result = pd.concat(tables, ignore_index=True)
    return result.assign(padj=benjamini_hochberg(result["pval"]))


def _t_test(changed: Floats, usual: Floats, *, paired: bool) -> Floats:
    """A share that is the same in all replicates of a side, such as none, is common here."""
    changed, usual = np.arcsin(np.sqrt(changed)), np.arcsin(np.sqrt(usual))
    sides = [changed - usual] if paired else [changed, usual]
    errors = [side.var(axis=0, ddof=1) / len(side) + 1e-12 for side in sides]
    freedom = sum(errors) ** 2 / sum(
        error**2 / (len(side) - 1) for error, side in zip(errors, sides, strict=True)
    )
    difference = changed.mean(axis=0) - usual.mean(axis=0)
    return 2 * special.stdtr(freedom, -np.abs(difference) / np.sqrt(sum(errors)))
