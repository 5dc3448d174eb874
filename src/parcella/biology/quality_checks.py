"""Quality of the spots, and domains that nothing but low quality sets apart."""

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.stored import Stored
from parcella.biology.groups import group_sums
from parcella.biology.labelled import Labelled
from parcella.core.arrays import Ints, Mask
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals

POOR_RATIO = 2.0
LEAST_MITO_EXCESS = 0.05
OWN_FOLD_CHANGE = 1.5
OWN_STANDARD_ERRORS = 5.0
WORDS = {"counts": "counts", "genes": "detected genes", "mito_share": "mitochondrial share"}


def quality(adata: AnnData, *, key: str = "domain", layer: str | None = None) -> pd.DataFrame:
    """A row per spot: `counts`, detected `genes`, and `mito_share` if there are MT- genes.

    It needs no domains, so it can make the mask that they are found with.

    Examples
    --------
    >>> adata.obs["good"] = parcella.biology.quality(adata)["counts"] >= 200
    """
    counts = Stored(adata, key).counts(layer) if key in adata.obs else inputs.counts(adata, layer)
    mitochondrial = _mitochondrial(adata).astype(np.float32)
    totals, genes, in_mitochondria = counts.by_spot(
        lambda x: np.column_stack([row_totals(x), np.float32(np.diff(x.indptr)), x @ mitochondrial])
    ).T
    table = pd.DataFrame({"counts": totals, "genes": genes.astype(np.int32)}, adata.obs_names)
    if mitochondrial.any():
        table["mito_share"] = in_mitochondria / np.where(totals > 0, totals, 1)
    return table


_spot_quality = quality


def domain_quality(
    adata: AnnData,
    *,
    quality: pd.DataFrame | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """A row per domain: the medians of `quality`, whether it is `flagged`, and the `reason`.

    A domain is flagged when it has half the counts or genes of the other spots, or twice their
    mitochondrial share, and no gene of its own. White matter is shallow too, but has its genes.
    Pass the table of `quality` if you have it.

    Examples
    --------
    >>> parcella.biology.domain_quality(adata).query("flagged")
    """
    spots = Labelled(adata, key, layer)
    measures = _spot_quality(adata, key=key, layer=layer) if quality is None else quality
    measures = spots.select(measures).reset_index(drop=True)
    table = measures.groupby(spots.labels).median()
    faults = [
        _faults(table.loc[code], measures[spots.labels != code].median())
        for code in range(len(table))
    ]
    poor = np.array([bool(fault) for fault in faults])
    flagged = poor.copy()
    if poor.any():
        flagged[poor] = ~_has_own_gene(spots.counts(), spots.labels, poor, ~_mitochondrial(adata))
    table.insert(0, "domain", spots.named(np.arange(len(table))))
    table["flagged"] = flagged
    table["reason"] = [
        f"No gene is clearly higher than in every sound domain; median {fault} elsewhere."
        if flag
        else ""
        for fault, flag in zip(faults, flagged, strict=True)
    ]
    return table.reset_index(drop=True)


def _mitochondrial(adata: AnnData) -> Mask:
    return np.asarray(adata.var_names.str.upper().str.startswith("MT-"))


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


def _has_own_gene(counts: Matrix, labels: Ints, poor: Mask, genes: Mask) -> Mask:
    """Whether a gene's share of a poor domain's counts is clearly above that in every sound one.

    Shares of pooled counts do not move with depth, as ranks and detection rates do.
    """
    sums = group_sums(counts, labels, len(poor))[:, genes]
    squares = group_sums(counts.then(lambda block: block.power(2)), labels, len(poor))[:, genes]
    totals = np.maximum(sums.sum(axis=1, keepdims=True), 1)
    expected = (sums / totals)[~poor].max(axis=0, initial=0) * totals[poor]
    clumping = squares.sum(axis=0) / np.maximum(sums.sum(axis=0), 1)  # variance per count
    clear = sums[poor] - expected > OWN_STANDARD_ERRORS * np.sqrt(expected * clumping + 1)
    return (clear & (sums[poor] > OWN_FOLD_CHANGE * expected)).any(axis=1)
