"""Moran's I of every gene, from sums over regions of tissue."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from parcella.biology.genes.tissue_regions import Region
from parcella.core.arrays import Floats, Mask, Sparse, blocks
from parcella.core.sparse_rows import with_halo, with_values
from parcella.core.threads import threaded

VALUES_PER_PATCH = 2**19
SPOTS_PER_PATCH = 64, 4096
# With fewer values stored than this, sparse products are faster than dense ones.
SPARSE_SHARE = 0.05
TABLE_VALUES = 2**20
SUMMED_SPOTS = 512  # longer sums in float32 lose the fifth digit


def region_sums(block: Sparse, region: Region) -> Floats:
    """(4, genes): the products of neighbours, the squares, the values, and those by degree.

    `block` holds the region's `rows`.
    """
    n_spots, n_genes = block.shape
    few = block.nnz < SPARSE_SHARE * n_spots * n_genes
    width = block.nnz / n_spots + 1 if few else n_genes

    def of_patch(rows: slice) -> Floats:
        near, edges = with_halo(region.pairs, rows)
        around, degrees = block[region.places[near]], region.degrees[rows]
        weights = np.stack([np.ones_like(degrees), degrees])
        if few:
            own = around[: len(degrees)]
            squares = weights[0] @ with_values(own, np.square(own.data, dtype=float))
            weighted = (row @ own for row in weights.astype(float))
            return np.array([_sparse_products(own, around, edges), squares, *weighted])
        dense = around.toarray()
        lagged, sums = edges @ dense, np.zeros((4, n_genes))
        for part in blocks(len(degrees), SUMMED_SPOTS):
            sums[0] += np.einsum("ig,ig->g", dense[part], lagged[part])
            sums[1] += np.einsum("ig,ig->g", dense[part], dense[part])
            sums[2:] += weights[:, part] @ dense[part]
        return sums

    step = int(np.clip(VALUES_PER_PATCH // width, *SPOTS_PER_PATCH))
    return np.sum(threaded(of_patch, blocks(len(region.degrees), step)), axis=0)


def _sparse_products(own: Sparse, around: Sparse, edges: Sparse) -> Floats:
    """Each value of a neighbour looks up the spot's own, in a dense table of a few spots.

    That takes half the time of SciPy's products.
    """
    (n_spots, n_genes), far = own.shape, around[edges.indices]
    step = TABLE_VALUES // n_genes + 1
    table, rows = np.zeros(step * n_genes, np.float32), np.arange(n_spots) % step * n_genes
    starts = far.indptr[edges.indptr]
    places, wanted = np.repeat(rows, np.diff(own.indptr)), np.repeat(rows, np.diff(starts))
    places += own.indices
    wanted += far.indices
    for run in blocks(n_spots, step):
        mine, theirs = (slice(ends[run.start], ends[run.stop]) for ends in (own.indptr, starts))
        table[places[mine]] = own.data[mine]
        far.data[theirs] *= table.take(wanted[theirs])
        table[places[mine]] = 0
    return edges.data @ far


def weight_sums(pairs: Sparse, degrees: Floats) -> Floats:
    """Of one section: its spots, a one, and Cliff and Ord's S0, S1 and S2."""
    sums = [each.sum(dtype=np.float64) for each in (pairs.data, pairs.data**2, degrees**2)]
    return np.array([len(degrees), 1, *sums])


@dataclass(frozen=True)
class Moran:
    """Each section is centred by itself, so that a difference between sections is no pattern.

    A gene counts in the sections that measured it. The sums of different sections add up.
    """

    sums: Floats  # (8, genes)

    @classmethod
    def of_section(cls, by_gene: Floats, weights: Floats, measured: Mask) -> Moran:
        """From its regions' `region_sums` and its `weight_sums`."""
        products, squares, sums, lagged = by_gene
        mean = sums / weights[0]
        covariance, variance = (
            products - mean * lagged + mean**2 * weights[2],
            squares - mean * sums,
        )
        return cls(np.vstack([covariance, variance, squares, np.outer(weights, measured)]))

    def __add__(self, other: Moran) -> Moran:
        return Moran(self.sums + other.sums)

    def test(self) -> tuple[Floats, Floats]:
        """Moran's I, and its upper-tail p-value under normality. A constant gene has NaN."""
        covariance, variance, squares, size, n_sections, total, s1, s2 = self.sums
        varies = (variance > 1e-4 * squares) & (total > 0)
        size, total = np.where(varies, [size, total], np.nan)
        index = size * covariance / (total * variance)
        size[size < 3] = np.nan
        spread = (size**2 * s1 - size * s2 + 3 * total**2) / ((size**2 - 1) * total**2)
        spread = np.maximum(spread - (size - 1) ** -2.0, 1e-12)
        return index, stats.norm.sf((index + n_sections / (size - n_sections)) / np.sqrt(spread))
