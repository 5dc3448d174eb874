"""Moran's I of every gene, a patch of tissue at a time."""

from functools import partial

import numpy as np
from scipy import sparse, stats
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Sparse, blocks
from parcella.core.matrix import Matrix
from parcella.core.panels import Panels
from parcella.core.progress import track
from parcella.core.sparse_rows import row_totals
from parcella.core.threads import threaded
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.operators import row_stochastic

VALUES_PER_REGION, VALUES_PER_PATCH = 2**26, 2**20
# With fewer values stored than this, sparse products are faster than dense ones.
SPARSE_SHARE = 0.05
SPOTS_PER_PATCH = 64, 1024  # longer sums in float32 lose the fifth digit


def morans_i(
    values: Matrix, graph: Sparse, coordinates: Floats, sections: Ints, panels: Panels
) -> tuple[Floats, Floats]:
    """Moran's I on the row-normalised graph, and its upper-tail p-value under normality.

    Each section is centred by itself, so that a difference between sections is no pattern.
    A gene counts in the sections that measured it; each has one panel. A constant gene has NaN.
    """
    weights = row_stochastic(graph)
    both_ways = weights + weights.T
    degrees = row_totals(both_ways)
    n = len(degrees)
    pairs = sparse.triu(both_ways, format="csr")
    few = values.n_values < SPARSE_SHARE * n * values.n_genes
    width = values.n_values / n + 1 if few else values.n_genes
    step = int(np.clip(VALUES_PER_PATCH // width, *SPOTS_PER_PATCH))

    def patch(held: Ints, block: Sparse, rows: Ints) -> Floats:
        edges = pairs[rows]
        outside = np.setdiff1d(edges.indices, rows)
        near = np.concatenate([rows, outside])
        order = np.argsort(near)
        columns = order[np.searchsorted(near, edges.indices, sorter=order)]
        local = sparse.csr_array((edges.data, columns, edges.indptr), (len(rows), len(near)))
        around = block[np.searchsorted(held, near)]
        if few:
            own = around[: len(rows)]
            sums = own.multiply(local @ around).sum(axis=0), own.power(2).sum(axis=0)
        else:
            own = (around := around.toarray())[: len(rows)]
            sums = np.einsum("ig,ig->g", own, local @ around), np.einsum("ig,ig->g", own, own)
        weighted = np.stack([np.ones_like(degrees[rows]), degrees[rows]]) @ own
        return np.array([*sums, *weighted], dtype=np.float64)

    def region(rows: Ints) -> Floats:
        reached = np.zeros(n, bool)
        reached[rows] = reached[pairs[rows].indices] = True
        work = partial(patch, np.flatnonzero(reached), values[reached].read())
        return np.sum(threaded(work, [rows[part] for part in blocks(len(rows), step)]), axis=0)

    covariance, variance, scale = np.zeros((3, values.n_genes))
    groups, region_spots = rows_by_group(sections), VALUES_PER_REGION * n / (values.n_values + 1)
    for rows in track(groups, "Moran's I"):
        # In a k-d tree's order, a run of spots is compact and has few neighbours outside it.
        rows = rows[KDTree(coordinates[rows], leafsize=64, balanced_tree=False).indices]
        regions = blocks(len(rows), int(region_spots) + 1)
        products, squares, sums, lagged = np.sum([region(rows[part]) for part in regions], axis=0)
        mean = sums / len(rows)
        covariance += products - mean * lagged + mean**2 * degrees[rows].sum(dtype=float) / 2
        variance += squares - mean * sums
        scale += squares
    # The moments of the weights are sums over spots, so each gene takes those of its own spots.
    firsts = np.bincount([rows[0] for rows in groups], minlength=n).astype(float)
    by_spot = np.ones(n), firsts, degrees / 2, row_totals(pairs.power(2)), degrees**2
    size, n_sections, total, s1, s2 = (
        panels.sizes(np.zeros(n, np.intp), 1, each)[0] for each in by_spot
    )
    varies = (variance > 1e-4 * scale) & (total > 0)
    size, total = np.where(varies, [size, total], np.nan)
    index = size * covariance / (total * variance)
    size[size < 3] = np.nan
    spread = (size**2 * s1 - size * s2 + 3 * total**2) / ((size**2 - 1) * total**2)
    spread = np.maximum(spread - (size - 1) ** -2.0, 1e-12)
    return index, stats.norm.sf((index + n_sections / (size - n_sections)) / np.sqrt(spread))
