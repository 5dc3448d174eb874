"""Signed distance to the boundary of a set of spots."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.threads import thread_count
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.operators import edge_starts

# A piece is a speck when it is below both: in spots, and as a share of its side's largest piece.
SPECK_SPOTS, SPECK_SHARE = 10, 0.1
GRID_TOLERANCE = 1.1


def signed_distances(coordinates: Floats, inside: Mask, graph: Sparse, sections: Ints) -> Floats:
    """Negative inside, and NaN in a section without the boundary.

    The boundary is the midpoints of the edges that cross it, so the tissue's rim is no part of it.
    """
    starts, ends = edge_starts(graph), graph.indices
    inside = _without_specks(inside, starts, ends)
    crossing = inside[starts] != inside[ends]
    starts, ends = starts[crossing], ends[crossing]
    # Only an edge that is the shortest crossing of both its ends has the boundary at its middle.
    lengths = np.linalg.norm(coordinates[starts] - coordinates[ends], axis=1)
    shortest = np.full(len(inside), np.inf)
    np.minimum.at(shortest, np.concatenate([starts, ends]), np.tile(lengths, 2))
    direct = lengths <= GRID_TOLERANCE * np.minimum(shortest[starts], shortest[ends])
    starts, ends = starts[direct], ends[direct]
    midpoints = (coordinates[starts] + coordinates[ends]) / 2
    distances = np.full(len(inside), np.nan)
    for rows in rows_by_group(sections):
        if len(boundary := midpoints[sections[starts] == sections[rows[0]]]):
            distances[rows] = KDTree(boundary).query(coordinates[rows], workers=thread_count())[0]
    return np.where(inside, -distances, distances)


def _without_specks(inside: Mask, starts: Ints, ends: Ints) -> Mask:
    """A stray spot would be the nearest boundary for all around it, so it joins them."""
    same = inside[starts] == inside[ends]
    edges = np.ones(same.sum()), (starts[same], ends[same])
    graph = sparse.csr_array(edges, shape=(len(inside),) * 2)
    _, pieces = connected_components(graph, directed=False)
    sizes = np.bincount(pieces)[pieces]
    largest = np.where(inside, sizes[inside].max(initial=0), sizes[~inside].max(initial=0))
    surrounded = np.isin(pieces, pieces[starts[~same]])
    return inside ^ (surrounded & (sizes < np.minimum(SPECK_SPOTS, SPECK_SHARE * largest)))
