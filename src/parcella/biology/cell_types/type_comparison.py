"""Differences between conditions in the cell types that make up each domain."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.schema import CELL_TYPES_KEY
from parcella.biology.cell_types.composition import type_amounts, type_sums
from parcella.biology.conditions.replicates import FEWEST_SPOTS
from parcella.biology.conditions.sample_values import compare_values
from parcella.biology.conditions.study_design import read_design
from parcella.biology.groups import row_shares
from parcella.biology.labelled import Labelled


def compare_composition(
    adata: AnnData,
    cell_types: str = CELL_TYPES_KEY,
    *,
    condition: str,
    replicate: str,
    reference: str | None = None,
    covariates: str | Sequence[str] | None = None,
    paired: bool | None = None,
    key: str = "domain",
) -> pd.DataFrame:
    """Test each cell type's share of each domain between conditions.

    Each replicate with ten spots of the domain gives one share. The test is that of
    `parcella.biology.compare_shares`.

    Parameters
    ----------
    adata
        Spots with domains.
    cell_types, key
        As in `parcella.biology.composition`.
    condition, replicate, reference, covariates, paired
        As in `parcella.compare`.

    Returns
    -------
    A row per `domain`, `cell_type` and `condition`, with `reference`, the mean `share` and
    `reference_share`, their `log2_fold_change`, `pval` and `padj` (over the whole table).

    Examples
    --------
    >>> parcella.biology.compare_composition(study, condition="treatment", replicate="donor")
    """
    spots = Labelled(adata, key)
    design = read_design(spots, condition, replicate, reference, covariates, paired)
    names, amounts = type_amounts(spots, cell_types)
    k, n_samples = len(spots.names), len(design.samples) + 1
    groups = design.sample_of_spot * k + spots.labels
    sums = type_sums(amounts, groups, n_samples * k)
    shares = row_shares(sums)
    shares[(np.bincount(groups, minlength=len(sums)) < FEWEST_SPOTS) | ~sums.any(axis=1)] = np.nan
    domains, types = np.indices((k, len(names))).reshape(2, -1)
    about = pd.DataFrame({"domain": spots.named(domains), "cell_type": names[types]})
    shares = shares.reshape(n_samples, -1)
    return compare_values(design, about, "share", shares, np.arcsin(np.sqrt(shares)))
