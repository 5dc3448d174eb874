"""From the expression of each domain's marker genes to spots that can stand in for strokes."""

import numpy as np

from parcella.core.arrays import CODE, Floats, Ints
from parcella.core.shards import Shards
from parcella.core.tissue import Frame

#: The z-score by which neighbours must agree on a domain's markers for it to be in the tissue.
LEAST_PATTERN = 3
#: The share of the spots in which a domain's markers lead that stand in for its strokes.
CLEAREST = 0.3


def marker_seeds(scores: Floats, frames: Shards[Frame]) -> Ints:
    """For each spot a column of the scores (spots, domains), or -1.

    A domain gets the spots where its smoothed score is above average and leads most clearly. One
    whose score has no pattern in space, or leads nowhere, gets none.
    """
    scores = _standardised(scores)
    products, n_links = np.split(frames.map(_agreement, frames.split(scores)).total(), [-1])
    patterned = products > LEAST_PATTERN * np.sqrt(2 * n_links)
    smooth = frames.map(lambda frame, own: frame.diffusion.smooth(own), frames.split(scores))
    levels = _standardised(smooth.joined()) * patterned
    second, first = np.sort(np.pad(levels, ((0, 0), (1, 0))), axis=1)[:, -2:].T
    leaders, leads = levels.argmax(axis=1), first - second
    seeds = np.full(len(scores), -1, CODE)
    for code in np.unique(leaders[leads > 0]):
        own = (leaders == code) & (leads > 0)
        seeds[own & (leads >= np.quantile(leads[own], 1 - CLEAREST))] = code
    return seeds


def _standardised(values: Floats) -> Floats:
    spreads = values.std(axis=0, dtype=np.float64)
    centred = values - values.mean(axis=0, dtype=np.float64)
    return (centred / np.where(spreads > 0, spreads, 1)).astype(np.float32)


def _agreement(frame: Frame, scores: Floats) -> Floats:
    """The numerator of Moran's I for each column, and then the number of links."""
    graph = frame.diffusion.graph
    return np.append((scores * (graph @ scores)).sum(axis=0, dtype=np.float64), graph.nnz)
