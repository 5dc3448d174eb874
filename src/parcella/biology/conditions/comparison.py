"""Differences between conditions, with the donor or section as the replicate."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.biology.conditions import description
from parcella.biology.conditions.one_domain import compare_in_domain
from parcella.biology.conditions.pseudobulk import Pseudobulk
from parcella.biology.conditions.study_design import UntestableError, read_design
from parcella.biology.labelled import Labelled
from parcella.biology.multiple_testing import adjusted
from parcella.core.errors import InputError
from parcella.core.progress import track


def compare(
    adata: AnnData,
    *,
    condition: str,
    replicate: str,
    reference: str | None = None,
    covariates: str | Sequence[str] | None = None,
    paired: bool | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Test genes between conditions within each domain, with PyDESeq2 on sums per replicate.

    Parameters
    ----------
    adata
        Spots with domains and counts.
    condition
        The column of `obs` that holds the conditions. With `condition=key` the domains themselves
        are compared, and `domain` is "all".
    replicate
        The column of `obs` that names the independent units, usually donors.
    reference
        What each other condition is compared with: by default one named like "control", else
        the first.
    covariates
        Columns of `obs` to allow for, such as batch, sex or age. By default it is the `batch_key`
        of `find_domains`, if there was one; `[]` allows for nothing. Floats, and other numbers
        that seldom repeat, are a quantity. All else names groups.
    paired
        Whether a replicate that occurs under both conditions is one individual, to be compared
        with itself. By default it is. Replicates under one condition only are used as well.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    A row per `domain`, `condition` and `gene`, best first, with `reference`, `base_mean`,
    `log2_fold_change`, `standard_error`, `pval` and `padj_in_domain`. Use `padj`, which also
    allows for the number of domains. `attrs["skipped"]` names the domains that could not be
    tested, and why. `attrs["notes"]` has a sentence on each thing that was inferred or left out,
    and `attrs["methods"]` describes the test.

    Examples
    --------
    >>> table = parcella.compare(adata, condition="treatment", replicate="donor")
    >>> table.query("padj < 0.05")
    >>> parcella.compare(adata, condition="treatment", replicate="donor", covariates=["batch"])
    """
    spots = Labelled(adata, key, layer)
    design = read_design(spots, condition, replicate, reference, covariates, paired)
    names, labels = (["all"], 0 * spots.labels) if condition == key else (spots.names, spots.labels)
    sums = Pseudobulk(spots, design, labels)
    tables = []
    skipped: dict[str, str] = {}
    for code, domain in enumerate(track(names, "Comparing conditions")):
        for other in design.others:
            try:
                table = compare_in_domain(sums, code, domain, design, other)
            except UntestableError as error:
                skipped[domain] = "; ".join(filter(None, [skipped.get(domain), str(error)]))
                continue
            genes = spots.genes[table.index]
            about = {"domain": domain, "gene": genes, "condition": other}
            table = pd.DataFrame(about | {"reference": design.reference}, table.index).join(table)
            tables.append(table.sort_values("pval", kind="stable"))
    reasons = [f"Domain {domain!r} was not compared: {why}." for domain, why in skipped.items()]
    if not tables:
        raise InputError(f"No domain can be compared. {reasons[0]}")
    for reason in reasons:
        logging.getLogger("parcella").warning("%s", reason)
    result = _across_domains(tables).astype({"domain": pd.CategoricalDtype(names)})
    methods = description.of_genes(design)
    result.attrs = {"skipped": skipped, "notes": design.notes, "methods": methods}
    return result


def _across_domains(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """A gene counts only if its domain shows a change among all the domains tested."""
    simes = [adjusted(table["cautious"][table["kept"]].dropna()).min(initial=1) for table in tables]
    for table, gate in zip(tables, adjusted(simes), strict=True):
        in_domain = adjusted(table["pval"].where(table["kept"]))
        table["padj"], table["padj_in_domain"] = np.maximum(in_domain, gate), in_domain
    return pd.concat(tables, ignore_index=True).drop(columns=["cautious", "kept"])
