"""Quality of the spots, and domains that no gene, or only low quality, sets apart."""

from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.counts import gene_counts
from parcella.adapters.measured import gene_panels
from parcella.adapters.stored import Stored
from parcella.biology.genes import marker_genes
from parcella.biology.genes.marker_rule import marker_counts, marker_notes
from parcella.biology.groups import group_sums
from parcella.biology.labelled import Labelled
from parcella.biology.spot_measures import (
    measure_spots,
    mitochondrial,
    stored_counts,
    stored_measures,
)
from parcella.core.arrays import Mask
from parcella.features.normalisation import depths

COMPARED_SPOTS = 100_000
POOR_RATIO = 2.0
LEAST_MITO_EXCESS = 0.05
OWN_FOLD_CHANGE = 1.5
OWN_STANDARD_ERRORS = 5.0
WORDS = {"counts": "counts", "genes": "detected genes", "mito_share": "mitochondrial share"}


def quality(adata: AnnData, *, key: str = "domain", layer: str | None = None) -> pd.DataFrame:
    """Measure the quality of each spot.

    This needs no domains, so it can make the mask that they are found with. Where sections have
    different panels, only the genes that all of them measured are counted.

    Parameters
    ----------
    adata
        Spots with counts.
    key
        The column of `obs` that holds the domains, if there are any yet.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    A row per spot, with its `counts`, its detected `genes`, and `mito_share` if there are MT-
    genes.

    Examples
    --------
    >>> adata.obs["good"] = parcella.biology.quality(adata)["counts"] >= 200
    """
    common = gene_panels(adata).common
    if key in adata.obs:
        stored = Stored(adata, key)
        found = stored_measures(stored, layer, stored_counts(stored, layer), common)
    else:
        found = measure_spots(adata, gene_counts(adata, layer), common)
    columns = {"counts": found.depth, "genes": found.detected.astype(np.int32)}
    table = pd.DataFrame(columns, adata.obs_names)
    if (mitochondrial(adata) & common).any():
        table["mito_share"] = found.mitochondrial / np.where(found.depth > 0, found.depth, 1)
    return table


_spot_quality = quality


def domain_quality(
    adata: AnnData,
    *,
    quality: pd.DataFrame | None = None,
    markers: pd.DataFrame | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Flag the domains that have no markers, and those that only low quality sets apart.

    A domain is of low quality when it has half the counts or genes of the other spots, or twice
    their mitochondrial share, and no gene of its own. White matter is shallow too, but has its
    genes.

    Parameters
    ----------
    adata
        Spots with domains.
    quality, markers
        The tables of `quality` and of `parcella.markers`, if you have them.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    A row per `domain`, with the medians of `quality`, whether it is `flagged`, and the `reason`.
    `low_quality` and `n_markers` tell the two causes apart.

    Examples
    --------
    >>> parcella.biology.domain_quality(adata).query("flagged")
    """
    spots = Labelled(adata, key, layer)
    measures = _spot_quality(adata, key=key, layer=layer) if quality is None else quality
    measures = spots.select(measures).reset_index(drop=True)
    table = measures.groupby(spots.labels).median()
    # The median of the other spots is only a yardstick, for which some from all over do.
    some, labels = (
        each[:: 1 + len(measures) // COMPARED_SPOTS] for each in (measures, spots.labels)
    )
    faults = [_faults(table.loc[code], some[labels != code].median()) for code in table.index]
    poor = np.array([bool(fault) for fault in faults])
    if poor.any():
        poor[np.flatnonzero(poor)] = ~_has_own_gene(spots, poor, ~mitochondrial(adata))
    n_markers = pd.Series([None], dtype="Int64")
    if len(table) > 1:
        markers = marker_genes.markers(adata, key=key, layer=layer) if markers is None else markers
        n_markers = marker_counts(markers, spots.names)
    reasons = [
        f"No gene is clearly higher than in every sound domain; median {fault} elsewhere. {note}"
        if is_poor
        else note
        for fault, is_poor, note in zip(faults, poor, marker_notes(n_markers), strict=True)
    ]
    table.insert(0, "domain", spots.named(np.arange(len(table))))
    table["flagged"] = [bool(reason) for reason in reasons]
    table["reason"] = [reason.strip() for reason in reasons]
    return table.reset_index(drop=True).assign(low_quality=poor, n_markers=n_markers)


def _faults(inside: pd.Series, outside: pd.Series) -> str:
    found = [
        f"{WORDS[name]} {inside[name]:,.0f} against {outside[name]:,.0f}"
        for name in ("counts", "genes")
        if POOR_RATIO * inside[name] <= outside[name] > 0
    ]
    if "mito_share" in inside:
        share, usual = inside["mito_share"], outside["mito_share"]
        if share >= max(POOR_RATIO * usual, usual + LEAST_MITO_EXCESS):
            found.append(f"{WORDS['mito_share']} {share:.0%} against {usual:.0%}")
    return ", ".join(found)


def _has_own_gene(spots: Labelled, poor: Mask, genes: Mask) -> Mask:
    """Whether a gene's share of a poor domain's counts is clearly above that in every sound one.

    Shares of pooled counts do not move with depth, as ranks and detection rates do.
    """
    counts, groups, panels = spots.counts(), (spots.labels, len(poor)), spots.panels
    sums = group_sums(counts, *groups)[:, genes]
    squares = group_sums(counts.then(lambda block: block.power(2)), *groups)[:, genes]
    depth = counts.by_spot(partial(depths, genes=genes & panels.common))
    totals = panels.of_genes(genes).sizes(*groups, depth)
    expected = (sums / totals.clip(1))[~poor].max(axis=0, initial=0) * totals[poor]
    clumping = squares.sum(axis=0) / np.maximum(sums.sum(axis=0), 1)  # variance per count
    clear = sums[poor] - expected > OWN_STANDARD_ERRORS * np.sqrt(expected * clumping + 1)
    clear &= (
        totals[~poor].any(axis=0) | poor.all()
    )  # a gene that no sound domain measured is no sign
    return (clear & (sums[poor] > OWN_FOLD_CHANGE * expected)).any(axis=1)
