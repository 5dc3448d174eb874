"""The type of each single cell, with its probability."""

import warnings
from collections.abc import Callable

import numpy as np

from parcella.biology.groups import row_shares
from parcella.core.arrays import Floats, Ints, Sparse, sample_rows
from parcella.core.sparse_rows import row_totals, scale_rows, with_values
from parcella.graphs.neighbours import nearest

# Cells are nearly as pure as the reference's own, though neighbours spill into them.
PURITY = 0.85
# On a grid, most spots are as far from their second neighbour as from their first.
GRID_TIE = 1.05
GRID_SAMPLE = 20_000
SHALLOWER = 0.8
HIDDEN, SHOWN_CELLS = 128, 200_000
PENALTY, ROUNDS, JUDGED_CELLS = 10, 30, 20_000


def are_cells(parts: Floats, known_parts: Floats, points: Floats) -> bool:
    """Whether the spots lie off any grid, and are about as pure as cells of the reference."""
    purity, known = (np.median(row_shares(each).max(axis=1)) for each in (parts, known_parts))
    if purity < PURITY * known or len(points) < 3:
        return False
    patch = np.argsort(np.abs(points - points[0]).max(axis=1))[:GRID_SAMPLE]
    first, second = nearest(points[patch], 2).data.reshape(-1, 2).T
    return bool(np.mean(second <= GRID_TIE * first) < 0.5)


def classifier(cells: Sparse, types: Ints) -> Callable[[Sparse], Floats]:
    """A function that gives how likely each cell's counts are under each type, up to a factor.

    It learns from labelled cells that look as the tissue's platform would show them. A small
    network, which can follow a type's subtypes, is averaged with logistic regression.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    depth, sizes = max(float(np.median(row_totals(cells))), 1), np.bincount(types)

    def features(block: Sparse) -> Sparse:
        return scale_rows(block, depth / row_totals(block).clip(1)).log1p()

    training, epochs = features(cells), int(np.clip(SHOWN_CELLS // len(types), 5, 200))
    linear = LogisticRegression(alpha=PENALTY)
    network = MLPClassifier(
        (HIDDEN,), alpha=0.3, learning_rate_init=3e-3, max_iter=epochs, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        models = [each.fit(training, types) for each in (linear, network)]

    def likelihoods(block: Sparse) -> Floats:
        shown = features(block)
        odds = sum(model.predict_proba(shown) for model in models) / sizes
        odds[row_totals(block) == 0] = 1
        return row_shares(odds).astype(np.float32)

    return likelihoods


def probabilities(
    likelihoods: Floats, graph: Sparse, weight: float, rng: np.random.Generator
) -> Floats:
    """With the tissue's own mixture of types as the prior and, by `weight`, the neighbours'."""
    likelihoods = likelihoods + np.float32(1e-12)
    sample = likelihoods[sample_rows(len(likelihoods), JUDGED_CELLS, rng)]
    overall: Floats = np.ones(likelihoods.shape[1], np.float32)
    for _ in range(ROUNDS):
        overall = (row_shares(sample * overall).sum(axis=0) + 1) / (len(sample) + len(overall))
    around = row_shares(graph @ row_shares(likelihoods * overall))
    return row_shares(likelihoods * (weight * around + (1 - weight) * overall))


def thinned(cells: Sparse, depths: Floats, rng: np.random.Generator) -> Sparse:
    """The reference's cells at depths like the tissue's, where those are clearly lower."""
    totals = row_totals(cells)
    if depths.mean() > SHALLOWER * totals.mean():
        return cells
    chances = (rng.choice(depths, len(totals)) / totals.clip(1)).clip(max=1)
    whole = np.floor(cells.data + rng.random(cells.nnz)).astype(np.int64)
    drawn = rng.binomial(whole, np.repeat(chances, np.diff(cells.indptr)))
    return with_values(cells, drawn.astype(np.float32))
