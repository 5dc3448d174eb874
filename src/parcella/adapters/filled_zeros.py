"""Genes whose zeros were filled in when sections with different genes were joined elsewhere."""

import numpy as np
from scipy import sparse

from parcella.core.arrays import Ints, Mask, sample_rows
from parcella.core.matrix import Matrix
from parcella.core.panels import detections

JUDGED_SPOTS = 1000
# A gene that is expected in this many spots would hardly be missed by chance.
SURELY_SEEN = 15
# Tissues do differ in some of those, and a field may lack a few of a small panel's markers.
MOST_LACKED, FEWEST_LACKED = 0.05, 50


def filled_with_zeros(counts: Matrix, sections: list[Ints]) -> Mask:
    """The genes without counts in any section that lacks too many common ones to be tissue."""
    filled = np.zeros(counts.n_genes, bool)
    if len(sections) < 2:
        return filled
    rng = np.random.default_rng(0)
    samples = [rows[sample_rows(len(rows), JUDGED_SPOTS, rng)] for rows in sections]
    by_section = (sparse.csr_array(detections(counts[rows])[None]) for rows in samples)
    seen, sizes = sparse.vstack(list(by_section), format="csr"), np.array(list(map(len, samples)))
    rates = seen.sum(axis=0) / np.maximum(sizes @ seen.sign(), 1)
    for section in range(len(sizes)):
        own = seen[[section]].toarray()[0]
        # Its size is judged by the genes that it has, so that a shallow section expects less.
        sure = rates * own.sum() / max(rates[own > 0].sum(), 1e-12) >= SURELY_SEEN
        if (sure & (own == 0)).sum() >= max(FEWEST_LACKED, MOST_LACKED * sure.sum()):
            filled |= own == 0
    return filled & (rates > 0)
