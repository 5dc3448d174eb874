"""How much a spot's mixture borrows from its neighbours': as much as predicts held-out counts."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from parcella.biology.cell_types.mixing import unmix
from parcella.biology.cell_types.tissue_model import TissueModel
from parcella.biology.groups import row_shares
from parcella.core.arrays import Floats, Sparse, sample_rows
from parcella.core.sparse_rows import with_values

STRENGTHS = (2, 6, 20, 60, 200, 600)
MOST_RINGS = 4
HELD_OUT = 0.25
# The judged spots are hidden from each other's neighbourhoods, so they must be a small part.
JUDGED_SHARE, MOST_JUDGED = 1 / 6, 1000


def loan(
    parts: Floats, model: TissueModel, graph: Sparse, rng: np.random.Generator
) -> tuple[Floats, float]:
    """The mixture around each spot, and as how many further counts it enters the spot's own."""
    size = int(np.clip(JUDGED_SHARE * len(parts), 1, MOST_JUDGED))
    judged = sample_rows(len(model.rows), size, rng)
    counts, rows = model.sample[judged], model.rows[judged]
    whole = np.ceil(counts.data).astype(np.int64)
    drawn = rng.binomial(whole, HELD_OUT) / whole.clip(1)
    hidden = (with_values(counts, counts.data * drawn) @ model.pooling).toarray()
    shown = ((counts @ model.pooling).toarray() - hidden).clip(0)

    def score(prior: Floats) -> float:
        fitted = row_shares(unmix(shown, model.rates, prior=prior)) @ model.rates
        return float((hidden * np.log(fitted)).sum())

    others, best = parts.copy(), (-np.inf, 0, STRENGTHS[0])
    others[rows] = 0
    for ring, sums in enumerate(_rings(others, graph)):
        around, last = _mixtures(sums[rows], parts), -np.inf
        for strength in STRENGTHS:
            if (found := score(strength * around)) <= last:
                break
            best, last = max(best, (found, ring, strength)), found
        if best[1] < ring:
            break
    return _mixtures(next(islice(_rings(parts, graph), best[1], None)), parts), float(best[2])


def _rings(parts: Floats, graph: Sparse) -> Iterator[Floats]:
    """The counts by type among each spot's neighbours, then among theirs too, and so on."""
    sums = graph @ parts
    for _ in range(MOST_RINGS):
        yield sums
        sums = sums + graph @ sums


def _mixtures(sums: Floats, parts: Floats) -> Floats:
    """With one count of the whole tissue's, which serves where the neighbours have none."""
    overall = parts.sum(axis=0, dtype=float)
    return row_shares(sums + (overall / overall.sum()).astype(sums.dtype))
