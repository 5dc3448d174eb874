"""Distance from a domain's boundary, and the genes that change along it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

from parcella.adapters.entries import section_entries
from parcella.adapters.inputs import gene_columns
from parcella.biology.genes.domain_sums import domain_sums
from parcella.biology.groups import group_sums, means
from parcella.biology.labelled import Labelled
from parcella.biology.multiple_testing import adjusted
from parcella.biology.regions.distances import signed_distances
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError

BANDS = 20


def boundary_distance(adata: AnnData, domain: str | int, *, key: str = "domain") -> pd.Series:
    """Measure each spot's distance to a domain's boundary with other domains.

    The rim of the tissue and specks of under ten spots make no boundary.

    Parameters
    ----------
    adata
        Spots with domains.
    domain
        The domain whose boundary is meant.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    A distance for each spot, negative inside the domain. It is in µm where every section's scale
    is known; `attrs["unit"]` says. Masked spots, and sections without that boundary, have NaN.

    Examples
    --------
    >>> adata.obs["depth"] = parcella.biology.boundary_distance(adata, "White matter")
    """
    spots = Labelled(adata, key)
    distances = pd.Series(np.nan, adata.obs_names, name="distance")
    distances[spots.kept], distances.attrs["unit"] = _distances(spots, domain)
    return distances


def boundary_genes(
    adata: AnnData,
    domain: str | int,
    *,
    within: float | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Test every gene for a change over 20 bands of equal spot count along `boundary_distance`.

    Parameters
    ----------
    adata
        Spots with domains.
    domain
        The domain whose boundary is meant.
    within
        Use only spots this close to the boundary, on either side.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    A row per gene, strongest first: the share of its rank variance that the bands have
    `explained`, Spearman's `correlation` with the band, the distance of its `peak`, and
    Kruskal–Wallis `pval` and `padj`. A gene that peaks at the boundary has little correlation.
    Each gene is tested in the sections that measured it.

    Examples
    --------
    >>> parcella.biology.boundary_genes(adata, "Tumour", within=500).head(10)
    """
    spots = Labelled(adata, key, layer)
    bands, centres, _ = _bands(spots, domain, within)
    grouping = np.append(np.arange(len(centres)), -1)
    (ranks,) = domain_sums(spots, [bands]).rank_sums(bands, [grouping])
    filled = (ranks.sizes > 0).sum(axis=0)
    tested = filled > 1
    sizes, excess, sums = (each[:, tested] for each in (ranks.sizes, ranks.excess, ranks.sums))
    n, variance = sizes.sum(axis=0), ranks.variance[tested]
    variation = np.where(variance > 0, variance, np.inf) * (n - 1)
    explained = np.nansum(means(excess**2, sizes), axis=0) / variation
    band_ranks = sizes.cumsum(axis=0) - sizes / 2 - n / 2
    spread = np.sqrt(variation * (sizes * band_ranks**2).sum(axis=0))
    pval = stats.chi2.sf((n - 1) * explained, filled[tested] - 1)
    table = {
        "gene": spots.genes[tested],
        "explained": explained,
        "correlation": (band_ranks * excess).sum(axis=0) / spread,
        "peak": centres[np.nanargmax(means(sums, sizes), axis=0)],
        "pval": pval,
        "padj": adjusted(pval),
    }
    return pd.DataFrame(table).sort_values("explained", ascending=False, ignore_index=True)


def boundary_profile(
    adata: AnnData,
    domain: str | int,
    genes: str | Sequence[str],
    *,
    within: float | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Follow the expression of chosen genes across a domain's boundary.

    Parameters
    ----------
    adata
        Spots with domains.
    domain
        The domain whose boundary is meant.
    genes
        One gene or several.
    within
        Use only spots this close to the boundary, on either side.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    A row per `gene` and band of `boundary_genes`, with the band's mean `distance`, the `n_spots`
    that measured the gene there, and their mean logged `expression`. `attrs["unit"]` gives the
    unit of the distance.

    Examples
    --------
    >>> profile = parcella.biology.boundary_profile(adata, "White matter", ["MBP", "PCP4"])
    >>> profile.pivot(index="distance", columns="gene", values="expression").plot()
    """
    spots = Labelled(adata, key, layer)
    columns = gene_columns(adata, genes)
    bands, centres, unit = _bands(spots, domain, within)
    sizes = spots.panels.of_genes(columns).sizes(bands, len(centres) + 1)[:-1]
    sums = group_sums(spots.values.genes(columns), bands, len(centres) + 1)[:-1]
    table = pd.DataFrame(
        {
            "distance": np.tile(centres, len(columns)),
            "n_spots": sizes.T.ravel().astype(int),
            "gene": np.repeat(spots.genes[columns], len(centres)),
            "expression": means(sums, sizes).T.ravel(),
        }
    )
    table.attrs["unit"] = unit
    return table


def _distances(spots: Labelled, domain: str | int) -> tuple[Floats, str]:
    inside, sections = spots.labels == spots.code(domain), spots.sections.codes
    distances = signed_distances(spots.coordinates, inside, spots.graph, sections)
    if np.isnan(distances).all():
        raise InputError(f"Domain {str(domain)!r} has no boundary with another domain.")
    entries = section_entries(spots.stored.adata, spots.sections.categories)
    factors = [entry.get("scalefactors", {}) for entry in entries.values()]
    if all(scales := [each.get("microns_per_pixel") for each in factors]):
        return distances * np.array(scales)[sections], "µm"
    return distances, "coordinate units"


def _bands(spots: Labelled, domain: str | int, within: float | None) -> tuple[Ints, Floats, str]:
    """Each spot's band (one past the last for a spot left out), their mean distances, the unit."""
    distances, unit = _distances(spots, domain)
    used = np.abs(distances) <= (np.inf if within is None else within)
    near = distances[used].astype(np.float32)  # so that equal distances on a grid stay equal
    if len(near) == 0 or np.ptp(near) == 0:
        raise InputError(f"The spots in reach of the boundary (within={within}) span no distance.")
    edges = np.quantile(near, np.arange(1, BANDS) / BANDS)
    _, codes = np.unique(np.searchsorted(edges, near), return_inverse=True)
    bands = np.full(len(used), codes.max() + 1)
    bands[used] = codes
    return bands, np.bincount(codes, near) / np.bincount(codes), unit
