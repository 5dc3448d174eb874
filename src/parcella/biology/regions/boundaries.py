"""Distance from a domain's boundary, and the genes that change along it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import special

from parcella.adapters.entries import section_entries
from parcella.adapters.inputs import gene_columns
from parcella.biology.genes.ranks import rank_sums
from parcella.biology.groups import group_sums
from parcella.biology.labelled import Labelled
from parcella.biology.regions.distances import signed_distances
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.core.probabilities import benjamini_hochberg

BANDS = 20


def boundary_distance(adata: AnnData, domain: str | int, *, key: str = "domain") -> pd.Series:
    """Each spot's distance to a domain's boundary with other domains, negative inside.

    It is in µm where every section's scale is known; `attrs["unit"]` says. Masked spots, and
    sections without that boundary, have NaN. Specks of under ten spots make no boundary.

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
    within
        Use only spots this close to the boundary, on either side.

    Returns
    -------
    A row per gene, strongest first: the share of its rank variance that the bands have
    `explained`, Spearman's `correlation` with the band, the distance of its `peak`, and
    Kruskal–Wallis `pval` and `padj`. A gene that peaks at the boundary has little correlation.

    Examples
    --------
    >>> parcella.biology.boundary_genes(adata, "Tumour", within=500).head(10)
    """
    spots = Labelled(adata, key, layer)
    bands, centres, _ = _bands(spots, domain, within)
    grouping = np.append(np.arange(len(centres)), -1)
    (ranks,) = rank_sums(spots.values, bands, [grouping])
    sizes, n = ranks.sizes[:, 0], ranks.sizes.sum()
    variation = np.where(ranks.variance > 0, ranks.variance, np.inf) * (n - 1)
    explained = (ranks.excess**2 / ranks.sizes).sum(axis=0) / variation
    band_ranks = sizes.cumsum() - sizes / 2 - n / 2
    pval = special.chdtrc(len(centres) - 1, (n - 1) * explained)
    table = {
        "gene": spots.genes,
        "explained": explained,
        "correlation": band_ranks @ ranks.excess / np.sqrt(variation * (sizes @ band_ranks**2)),
        "peak": centres[(ranks.sums / ranks.sizes).argmax(axis=0)],
        "pval": pval,
        "padj": benjamini_hochberg(pval),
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
    """Mean logged `expression` of each `gene` in the bands of `boundary_genes`, by `distance`.

    Examples
    --------
    >>> profile = parcella.biology.boundary_profile(adata, "White matter", ["MBP", "PCP4"])
    >>> profile.pivot(index="distance", columns="gene", values="expression").plot()
    """
    spots = Labelled(adata, key, layer)
    columns = gene_columns(adata, genes)
    bands, centres, unit = _bands(spots, domain, within)
    sizes = np.bincount(bands)[: len(centres)]
    sums = group_sums(spots.values.genes(columns), bands, len(centres) + 1)[:-1]
    table = pd.DataFrame(
        {
            "distance": np.tile(centres, len(columns)),
            "n_spots": np.tile(sizes, len(columns)),
            "gene": np.repeat(spots.genes[columns], len(centres)),
            "expression": (sums.T / sizes).ravel(),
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
