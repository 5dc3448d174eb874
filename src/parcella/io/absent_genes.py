"""Tell whether a file lacks genes because they were not detected, or because nobody looked."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.panels import distinct_rows
from parcella.graphs.neighbours import rows_by_group

# A gene that is expected in this many spots would hardly be missed by chance.
SURELY_SEEN = 10
# Tissues do differ in a few of those, as patients do in their antibody and Y-chromosome genes.
MOST_LACKED = 0.05
# The list of a trimmed file reaches down to genes in this few spots, scanpy's usual `min_cells`.
BARELY_SEEN = 3
ROUNDS = 10


def left_out_as_undetected(listed: Mask, detections: Callable[[int], Ints]) -> Mask:
    """For each file, whether its counts show that the genes it does not list were undetected.

    `listed` is (files, genes), and `detections` gives the number of spots with each gene in a
    file. Files with the same list are judged together.
    """
    lists, listed = distinct_rows(listed)
    files = rows_by_group(lists)
    pooled = (np.sum([*map(detections, own)], axis=0, keepdims=True) for own in files)
    seen = sparse.vstack([sparse.csr_array(row, dtype=np.float32) for row in pooled], format="csr")
    sizes, rates = _sizes_and_rates(seen, listed)
    verdicts = [
        _is_trimmed(seen[[row]].toarray()[0], sizes[row] * rates, listed[row])
        for row in range(len(files))
    ]
    return np.array(verdicts)[lists]


def _sizes_and_rates(seen: Sparse, listed: Mask) -> tuple[Floats, Floats]:
    """The fit of size × rate to the detections, over the genes that each file lists."""
    # A trimmed file lists a gene only if it saw it, so the first sighting says nothing of a rate.
    of_file = seen.sum(axis=1) - np.diff(seen.indptr)
    of_gene = seen.sum(axis=0) - np.bincount(seen.indices, minlength=seen.shape[1])
    sizes = np.ones(len(listed))
    for _ in range(ROUNDS):
        rates = of_gene / np.einsum("f,fg->g", sizes, listed).clip(1e-12)
        sizes = of_file / np.einsum("fg,g->f", listed, rates).clip(1e-12)
    return sizes, rates


def _is_trimmed(seen: Floats, expected: Floats, listed: Mask) -> bool:
    sure = expected >= SURELY_SEEN
    lacked = (sure & ~listed).sum()
    lacks_rare_genes = 2 * lacked < (~listed).sum()
    has_common_genes = lacked <= MOST_LACKED * sure.sum()
    lists_rare_genes = ((seen > 0) & (seen <= BARELY_SEEN)).any()
    # It may list some undetected genes all the same, if spots were dropped after the genes were.
    lists_few_unseen = (seen[listed] == 0).sum() <= (seen == 1).sum()
    return bool(lacks_rare_genes and has_common_genes and lists_rare_genes and lists_few_unseen)
