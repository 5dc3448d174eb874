"""What a sample of the spots teaches about how the reference's types look in this tissue."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from parcella.biology.cell_types.capture import captured
from parcella.biology.cell_types.misfit import Programmes
from parcella.biology.cell_types.pools import gene_pools
from parcella.biology.cell_types.profiles import Profiles
from parcella.biology.groups import row_shares
from parcella.core.arrays import Floats, Ints, Sparse, sample_rows
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals
from parcella.io.gene_matching import FEWEST_SHARED

SAMPLED_SPOTS = 1500
# Shallow spots are summed with rings of their neighbours until they have this many counts.
ENOUGH_COUNTS, MOST_RINGS = 100, 3


@dataclass(frozen=True)
class TissueModel:
    rows: Ints  # the sampled spots
    sample: Sparse  # their counts
    depths: Floats  # and their totals over `genes`
    rings: int
    genes: Ints  # those that tell the types apart
    factors: Floats  # of their capture
    pools: Sparse  # (`genes`, pools)
    pooling: Sparse  # (all genes, pools)
    rates: Floats  # (types, pools), summing to one
    sizes: Floats  # the pooled counts of one cell
    programmes: Programmes

    @classmethod
    def fit(
        cls, counts: Matrix, profiles: Profiles, graph: Sparse, rng: np.random.Generator
    ) -> TissueModel:
        rows = sample_rows(len(counts), SAMPLED_SPOTS, rng)
        sample = counts[rows].read()
        patches, rings = _patches(counts, rows, sample, graph)
        genes = profiles.telling_genes((patches.sum(axis=0) > 0) & (profiles.means.min(axis=0) > 0))
        if len(genes) < FEWEST_SHARED:
            raise InputError(
                f"Too few genes ({len(genes)}) have counts in both the tissue and the reference."
            )
        chosen, depths = profiles.of_genes(genes), row_totals(sample[:, genes])
        means, factors, cells = captured(patches[:, genes].toarray(), chosen)
        pools = gene_pools(means, chosen.weights, float(np.median(depths)), rng)
        selection = sparse.eye_array(counts.n_genes, dtype=np.float32, format="csr")[:, genes]
        pooled, filled = (means @ pools).astype(np.float32), depths > 0
        return cls(
            rows=rows[filled],
            sample=sample[filled],
            depths=depths[filled],
            rings=rings,
            genes=genes,
            factors=factors,
            pools=pools,
            pooling=selection @ pools,
            rates=row_shares(pooled),
            sizes=pooled.sum(axis=1),
            programmes=Programmes.find(patches, cells, profiles, rng),
        )


def _patches(counts: Matrix, rows: Ints, sample: Sparse, graph: Sparse) -> tuple[Sparse, int]:
    """The sampled spots' counts with as many rings of neighbours as it takes, and how many."""
    depth, rings = row_totals(sample).mean(), 0
    members = sparse.eye_array(len(counts), dtype=np.float32, format="csr")[rows]
    while rings < MOST_RINGS and depth * members.nnz / len(rows) < ENOUGH_COUNTS:
        members, rings = (members + members @ graph).sign(), rings + 1
    used = np.unique(members.indices)
    return members[:, used] @ counts[used].read() if rings else sample, rings
