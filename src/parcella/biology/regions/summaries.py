"""Each domain's size, neighbours and likeness to the others."""

import logging

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.biology.genes import marker_genes
from parcella.biology.genes.domain_sums import shared_sums
from parcella.biology.genes.marker_rule import marker_counts, marker_notes, top_markers
from parcella.biology.groups import cross_table, group_sums, means, row_shares
from parcella.biology.labelled import Labelled
from parcella.core.arrays import CODE, Floats, Ints
from parcella.core.errors import InputError

TOP_MARKERS = 5
LEAST_BORDER_SHARE = 0.05


def summary(
    adata: AnnData,
    *,
    markers: pd.DataFrame | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Sum up each domain in one row.

    Parameters
    ----------
    adata
        Spots with domains.
    markers
        The table of `parcella.markers`, if you have it. That saves testing the genes again.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    A row per `domain`, with `n_spots`, its `share` of all spots, its mean `confidence`, its
    `top_markers`, the domains that it `touches`, the `most_similar` domain, `n_markers`, and a
    `note` if it has no markers. What rests on genes is empty where there is one domain or there
    are no counts.

    Examples
    --------
    >>> parcella.biology.summary(adata)
    """
    spots = Labelled(adata, key, layer)
    names, sizes = np.array(spots.names, dtype=object), spots.sizes
    table = pd.DataFrame({"domain": spots.named(np.arange(len(names))), "n_spots": sizes})
    table["share"] = sizes / sizes.sum()
    if (column := spots.stored.keys.confidence) in adata.obs:
        confidence = spots.select(adata.obs[column].to_numpy(float))
        table["confidence"] = np.bincount(spots.labels, confidence) / sizes
    table["top_markers"] = ""
    table["touches"] = [", ".join(names[codes]) for codes in touching(border_shares(spots))]
    table["most_similar"] = ""
    table["n_markers"], table["note"] = pd.array([None] * len(names), "Int64"), ""
    try:
        markers = marker_genes.markers(adata, key=key, layer=layer) if markers is None else markers
        likeness = _correlations(spots)
    except InputError as error:
        logging.getLogger("parcella").info("The summary has no markers. %s", error)
        return table
    top = top_markers(markers, TOP_MARKERS)
    table["top_markers"] = [", ".join(top["gene"][top["domain"] == name]) for name in names]
    table["n_markers"] = marker_counts(markers, spots.names)
    table["note"] = marker_notes(table["n_markers"])
    np.fill_diagonal(likeness, -np.inf)
    table["most_similar"] = names[likeness.argmax(axis=1)]
    return table


def contacts(adata: AnnData, *, key: str = "domain") -> pd.DataFrame:
    """Measure which domains border on which.

    Parameters
    ----------
    adata
        Spots with domains.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    Domains × domains: the share of a row's border that it has with each column.

    Examples
    --------
    >>> parcella.biology.contacts(adata).loc["3"].nlargest(2)
    """
    spots = Labelled(adata, key)
    return _by_domain(border_shares(spots), spots)


def similarity(adata: AnnData, *, key: str = "domain", layer: str | None = None) -> pd.DataFrame:
    """Measure how alike the domains are in expression.

    Parameters
    ----------
    adata
        Spots with domains.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    Domains × domains: the correlation of their departures from the average domain, over the
    genes that were measured in all of them.

    Examples
    --------
    >>> parcella.biology.similarity(adata).loc["2", "3"]
    """
    spots = Labelled(adata, key, layer)
    return _by_domain(_correlations(spots), spots)


def border_shares(spots: Labelled) -> Floats:
    """The graph's edges between each two domains, as shares of all that leave the row's domain."""
    labels = spots.labels.astype(CODE)
    starts, ends = np.repeat(labels, np.diff(spots.graph.indptr)), labels[spots.graph.indices]
    across = starts != ends
    edges = cross_table(starts[across], ends[across], (len(spots.names),) * 2)
    return row_shares(edges + edges.T)


def touching(borders: Floats) -> list[Ints]:
    """Each domain's neighbours, longest border first. A few stray spots make no border."""
    least = np.minimum(LEAST_BORDER_SHARE, borders.max(axis=1, keepdims=True))
    counts = ((borders >= least) & (borders > 0)).sum(axis=1)
    return [np.argsort(-row, kind="stable")[:n] for row, n in zip(borders, counts, strict=True)]


def _correlations(spots: Labelled) -> Floats:
    groups, shared = (spots.labels, len(spots.names)), shared_sums(spots)
    sums = shared.group_sums(*groups) if shared else group_sums(spots.values, *groups)
    profiles = means(sums, spots.panels.sizes(*groups))
    profiles = profiles[:, np.isfinite(profiles).all(axis=0)]
    profiles -= profiles.mean(axis=0)
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles /= np.linalg.norm(profiles, axis=1, keepdims=True) + 1e-30
    correlations = profiles @ profiles.T
    np.fill_diagonal(correlations, 1)
    return correlations


def _by_domain(square: Floats, spots: Labelled) -> pd.DataFrame:
    return pd.DataFrame(square, index=pd.Index(spots.names, name="domain"), columns=spots.names)
