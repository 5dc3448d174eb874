"""Differences between conditions in the strength of each signal."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.biology.conditions.sample_values import compare_values
from parcella.biology.conditions.study_design import read_design
from parcella.biology.labelled import Labelled
from parcella.biology.signals.exchange import FEWEST_SPOTS
from parcella.biology.signals.pairs import Pairs, PairSource
from parcella.biology.signals.tallies import border_sums


def compare_signals(
    adata: AnnData,
    pairs: PairSource,
    *,
    condition: str,
    replicate: str,
    reference: str | None = None,
    covariates: str | Sequence[str] | None = None,
    paired: bool | None = None,
    radius: float | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Test the strength of each pair at each border between conditions.

    Each replicate that has the border gives one `strength`, as `parcella.communication` defines
    it. The test is that of `parcella.biology.compare_shares`.

    Parameters
    ----------
    adata
        Spots with domains.
    pairs, radius, key, layer
        As in `parcella.communication`.
    condition, replicate, reference, covariates, paired
        As in `parcella.compare`.

    Returns
    -------
    A row per `ligand`, `receptor`, `sender`, `receiver` and `condition`, with `reference`, the
    mean `strength` and `reference_strength`, their `log2_fold_change`, `pval` and `padj` (over the
    whole table). A pair that most replicates of both conditions lack at a border is left out.

    Examples
    --------
    >>> parcella.biology.compare_signals(study, "human", condition="treatment", replicate="donor")
    """
    spots = Labelled(adata, key, layer)
    design = read_design(spots, condition, replicate, reference, covariates, paired)
    found = Pairs.among(pairs, spots)
    no_types, n_samples = np.zeros((len(spots.labels), 0)), len(design.samples)
    samples = border_sums(
        spots, found, found.partners, design.sample_of_spot, no_types, radius
    ).groups
    borders = sorted({border for tallies in samples.values() for border in tallies})
    values = np.full((n_samples, len(borders), len(found.table)), np.nan)
    for sample in range(n_samples):
        for place, border in enumerate(borders):
            if (side := samples[sample].get(border)) and side.n_spots >= FEWEST_SPOTS:
                values[sample, place] = side.strength
    senders, receivers = np.repeat(borders, len(found.table), axis=0).T
    about = pd.concat([found.table] * len(borders), ignore_index=True)
    about = about.assign(sender=spots.named(senders), receiver=spots.named(receivers))
    flat = values.reshape(n_samples, -1)
    return compare_values(design, about, "strength", flat, flat)
