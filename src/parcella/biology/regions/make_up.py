"""Which domains each section or patient is made of, and which of them others have too."""

import logging

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.schema import SECTION_KEY
from parcella.biology.groups import cross_table, row_shares
from parcella.biology.labelled import Labelled
from parcella.core.errors import InputError

PRESENT_SPOTS = 5
PRESENT_SHARE = 0.03
PRESENT_PART_OF_HIGHEST = 0.1  # so that a domain which is small everywhere is still present
MOST_SHARES = 10**7


def shares(adata: AnnData, by: str | None = None, *, key: str = "domain") -> pd.DataFrame:
    """Give each domain's share of every section, patient or other group of spots.

    Parameters
    ----------
    adata
        Spots with domains.
    by
        The column of `obs` that names the groups; by default the sections. A group's spots are
        pooled, so its larger sections weigh more. Spots without a value are left out.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    A row per group and a column per domain. Each row sums to 1.

    Examples
    --------
    >>> parcella.biology.shares(adata).plot.bar(stacked=True)
    >>> parcella.biology.shares(adata, by="patient")
    """
    counts = _spot_counts(Labelled(adata, key), by)
    return pd.DataFrame(row_shares(counts.to_numpy()), counts.index, counts.columns)


def prevalence(adata: AnnData, by: str | None = None, *, key: str = "domain") -> pd.DataFrame:
    """Say which domains several sections or patients share, and which are private to one.

    A domain is present in a group where it has five spots and either 3 % of the group's spots or
    a tenth of the highest share that it has in any group. A few stray spots do not count.

    Parameters
    ----------
    adata
        Spots with domains.
    by
        The column of `obs` that names the groups, such as patients; by default the sections.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    A row per `domain`. It is present in `n_present` of the `n_groups` groups, which `present_in`
    names. Its `status` is "private" if that is one group of several, and otherwise "shared".
    `attrs["by"]` names the grouping.

    Examples
    --------
    >>> parcella.biology.prevalence(adata, by="patient").query("status == 'private'")
    """
    present = presence(adata, by, key=key)
    n_present = present.sum().to_numpy()
    table = pd.DataFrame(
        {
            "domain": pd.Categorical(present.columns, present.columns),
            "status": np.where((n_present == 1) & (len(present) > 1), "private", "shared"),
            "n_present": n_present,
            "n_groups": len(present),
            "present_in": [", ".join(present.index[present[name]]) for name in present],
        }
    )
    table.attrs["by"] = present.index.name
    return table


def presence(adata: AnnData, by: str | None = None, *, key: str = "domain") -> pd.DataFrame:
    """Groups × domains: True where `prevalence` counts the domain as present."""
    counts = _spot_counts(Labelled(adata, key), by)
    enough = counts >= counts.max().clip(1, PRESENT_SPOTS)
    share = row_shares(counts.to_numpy()) * enough
    least = (PRESENT_PART_OF_HIGHEST * share.max()).clip(upper=PRESENT_SHARE)
    return enough & (share >= least)


def _spot_counts(spots: Labelled, by: str | None) -> pd.DataFrame:
    groups = spots.sections if by is None else spots.groups(by)
    known, shape = groups.codes >= 0, (len(groups.categories), len(spots.names))
    if not known.any():
        raise InputError(f"obs[{by!r}] has no value for any spot with a domain.")
    if shape[0] * shape[1] > MOST_SHARES:
        raise InputError(f"{shape[0]:,} groups × {shape[1]} domains is over {MOST_SHARES:,}.")
    if unknown := (~known).sum():
        logging.getLogger("parcella").info("%d spots have no %r and are left out.", unknown, by)
    table = cross_table(groups.codes[known], spots.labels[known], shape)
    return pd.DataFrame(table, pd.Index(groups.categories, name=by or SECTION_KEY), spots.names)
