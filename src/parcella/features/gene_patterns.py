"""What one frame's subsample shows of each standardised gene, a patch of tissue at a time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from parcella.core.arrays import Floats, Ints, Sparse, blocks
from parcella.core.sparse_rows import scale_rows, with_halo, with_values
from parcella.core.threads import thread_count, threaded
from parcella.features import selection
from parcella.features.normalisation import usual_total
from parcella.features.settings import Features
from parcella.features.standardise import Expression, Scaling, standardise, transform

PATCH_VALUES = 1 << 20
PATCH_SPOTS = 128, 2048


class Patterns(NamedTuple):
    autocorrelation: Floats
    detected: Ints
    #: (batches, genes): the sums of the standardised values, each times its spot's baseline.
    sums: Floats


def gene_patterns(
    counts: Sparse,
    baseline: Floats,
    batches: Ints,
    graph: Sparse,
    scaling: Scaling,
    settings: Features,
) -> Patterns:
    """`batches` are numbered from zero.

    For the autocorrelation, shallow spots are weighted down to the noise of the others.
    """
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    edges = selection.edges_once(graph[order][:, order])
    weights = np.minimum(baseline / usual_total(baseline), 1)

    def of_patch(own: slice) -> tuple[Floats, Floats, Ints, Floats]:
        places, own_edges = with_halo(edges, own)
        near = order[places]
        seen, is_own = counts[near], (places < own.stop).astype(np.float32)
        found = standardise(*transform(seen, settings), scaling, settings.clip)
        present = np.flatnonzero(np.bincount(batches[near]))
        by_batch = is_own * found.baseline * (batches[near] == present[:, None])
        sums = by_batch @ found.values - np.outer(by_batch @ found.baseline, found.centre)
        detected = is_own @ with_values(seen, np.ones_like(seen.data))
        values, own_weights = found.values, weights[near]
        found = Expression(
            scale_rows(values, own_weights), found.baseline * own_weights, found.centre
        )
        return selection.pattern_sums(found.dense(), own_edges), detected, present, sums

    n_genes = counts.shape[1]
    patches = blocks(len(order), int(np.clip(PATCH_VALUES // n_genes, *PATCH_SPOTS)))
    pattern, sums = np.zeros((selection.N_SUMS, n_genes)), np.zeros((batches.max() + 1, n_genes))
    detected = np.zeros(n_genes)
    for wave in blocks(len(patches), 16 * thread_count()):
        for own_pattern, own_detected, present, own_sums in threaded(of_patch, patches[wave]):
            pattern += own_pattern
            detected += own_detected
            sums[present] += own_sums
    scores = selection.pattern_scores(pattern, len(order), edges.nnz)
    return Patterns(scores, detected.astype(np.int32), sums.astype(np.float32))
