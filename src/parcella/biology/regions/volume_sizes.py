"""Each domain's volume and connected pieces in a stack of sections."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, QhullError

from parcella.adapters.stored import Stored
from parcella.adapters.stored_series import StoredSeries
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.core.threads import threaded
from parcella.graphs.neighbours import NEIGHBOURS, nearest, nearest_across, tissue_graph
from parcella.integration.serial.section_patches import pitch_of

#: In distances to the sixth neighbour: a triangle with a longer side spans a hole, not tissue.
LONGEST_SIDE = 3
#: A smaller share of a domain's spots is a speck, and is not counted as a piece.
SMALLEST_PIECE = 0.01


def volumes(adata: AnnData, *, key: str = "domain") -> pd.DataFrame:
    """Measure each domain's volume, and count its connected pieces.

    A volume is the domain's area in each section, times the thickness that the section stands
    for: from half way to the section below to half way to the one above.

    Parameters
    ----------
    adata
        Sections with domains, after `parcella.align` or stitched as a stack.
    key
        The column of `obs` that holds the domains; an annotation serves too.

    Returns
    -------
    A row per `domain`, with its `volume` (the cube of `attrs["unit"]`; NaN if no z was given), its
    `share` of the whole volume, the `n_sections` that hold it, its `n_pieces` of at least 1% of
    its spots, and the share of its spots in the `largest_piece`. A section that is joined to no
    other has no thickness, and is left out.

    Examples
    --------
    >>> parcella.align(study, z=50)
    >>> parcella.find_domains(study, spatial_key="spatial_3d")
    >>> parcella.biology.volumes(study)
    """
    labels, series = Stored(adata, key).labels, StoredSeries.of(adata, key)
    if not series.pairs:
        raise InputError("No two sections are joined, so there is no volume.")
    joined = [(series.levels.rows[i], each) for i, each in enumerate(_thicknesses(series)) if each]
    rows = np.concatenate([own for own, _ in joined])
    sizes = threaded(lambda level: _areas(series.points[level[0], :2]) * level[1], joined)
    spots = pd.DataFrame({"domain": labels[rows], "volume": np.concatenate(sizes)})
    spots["level"] = np.repeat(np.arange(len(joined)), list(map(len, sizes)))
    spots["piece"] = _components(series, labels.codes)[rows]
    by_domain = spots.groupby("domain", observed=True)
    volume, shares = by_domain["volume"].sum(), by_domain["piece"].value_counts(normalize=True)
    table = pd.DataFrame(
        {
            "volume": volume if series.z_given else np.nan,
            "share": volume / volume.sum(),
            "n_sections": by_domain["level"].nunique(),
            "n_pieces": (shares >= SMALLEST_PIECE).groupby("domain", observed=True).sum(),
            "largest_piece": shares.groupby("domain", observed=True).max(),
        }
    ).reset_index()
    table.attrs["unit"] = series.unit
    return table


def pieces(adata: AnnData, *, key: str = "domain") -> pd.Series:
    """Number the connected pieces of each domain through a stack of sections.

    Parameters
    ----------
    adata
        Sections with domains, after `parcella.align` or stitched as a stack.
    key
        The column of `obs` that holds the domains; an annotation serves too.

    Returns
    -------
    For each spot, which piece of its domain it is in: 1 for the largest, 2 for the next, and so
    on. A spot without a domain has 0.

    Examples
    --------
    >>> study.obs["piece"] = parcella.biology.pieces(study)
    """
    labels = Stored(adata, key).labels.codes
    components = _components(StoredSeries.of(adata, key), labels)
    owners = labels[np.unique(components, return_index=True)[1]]
    ranks = pd.Series(np.bincount(components)).groupby(owners).rank("first", ascending=False)
    numbers = ranks.to_numpy(int)[components] * (labels >= 0)
    return pd.Series(numbers, adata.obs_names, name="piece")


def _thicknesses(series: StoredSeries) -> Floats:
    """The mean of the gaps on a level's two sides, or the one gap at the end of a stack."""
    pairs = np.array(series.pairs)
    gaps, count = np.diff(series.heights[pairs]).repeat(2), len(series.levels.rows)
    sides = np.bincount(pairs.ravel(), minlength=count)
    return np.bincount(pairs.ravel(), gaps, count) / np.maximum(sides, 1)


def _areas(points: Floats) -> Floats:
    """A third of the triangles around each spot; at an edge, scaled up to the full circle."""
    places, codes, counts = np.unique(points @ [1, 1j], return_inverse=True, return_counts=True)
    pitch, plane = pitch_of(points), np.column_stack([places.real, places.imag]) - points[0]
    try:
        corners = Delaunay(plane).simplices
    except QhullError:  # the spots lie on a line
        corners = np.empty((0, 3), np.intp)
    ahead, behind = (places[np.roll(corners, by, axis=1)] - places[corners] for by in (1, -1))
    products = ahead * behind.conj()
    # Along a grid's straight edge, rounding makes triangles without an area.
    kept = abs(products.imag[:, 0]) > 1e-3 * pitch**2
    reach = nearest(plane, NEIGHBOURS).max(axis=1).toarray().ravel()
    kept &= abs(ahead).max(axis=1) < LONGEST_SIDE * reach[corners].min(axis=1)
    ends, products = corners[kept].ravel(), products[kept].ravel()
    thirds = np.bincount(ends, abs(products.imag) / 6, len(places))
    turns = np.bincount(ends, abs(np.angle(products)), len(places)) / (2 * np.pi)
    areas = np.divide(thirds, turns, out=np.full(len(places), pitch**2), where=turns > 0)
    return (areas / counts)[codes]


def _components(series: StoredSeries, labels: Ints) -> Ints:
    """Spots of one domain touch their neighbours, and the nearest spot of each next section."""
    rows, points, edges = series.levels.rows, series.points, []
    for own in rows:
        starts, ends = tissue_graph(points[own]).nonzero()
        edges.append(_alike(own[starts], own[ends], labels))
    for pair in series.pairs:
        for one, other in (rows[i] for i in pair), (rows[i] for i in pair[::-1]):
            plane = points[other, :2]
            starts, ends = nearest_across(points[one, :2], plane, 1, pitch_of(plane))
            edges.append(_alike(one[starts], other[ends], labels))
    starts, ends = np.concatenate(edges, axis=1)
    graph = sparse.coo_array((np.ones(len(starts), bool), (starts, ends)), (len(labels),) * 2)
    return connected_components(graph, directed=False)[1]


def _alike(starts: Ints, ends: Ints, labels: Ints) -> Ints:
    return np.array([starts, ends], np.int32)[:, labels[starts] == labels[ends]]
