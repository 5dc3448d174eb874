"""Principal components, and lengths of rows.

scikit-learn's PCA would do, but takes a second to import: longer than a section's whole run.
"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from parcella.core.arrays import Floats, blocks
from parcella.core.shards import Shards
from parcella.core.threads import alone, by_spot, over_spots, threaded

BLOCK_SPOTS = 1024
EXACT_COLUMNS = 400
POWER_ITERATIONS = 3
SPARE_DIRECTIONS = 15
NIL = 1e-6


def principal_axes(centred: Floats, n_components: int) -> Floats:
    """Orthonormal directions of greatest variance: (columns, at most `n_components`).

    Wide matrices use subspace iteration from one fixed start, so the answer depends neither on
    a seed nor on the order of the rows.
    """
    n_columns, width = centred.shape[1], n_components + SPARE_DIRECTIONS
    if n_columns <= max(EXACT_COLUMNS, width):
        return alone(_leading, over_spots(lambda block: block.T @ block, centred), n_components)
    basis = np.random.default_rng(0).standard_normal((n_columns, width), dtype=np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = alone(np.linalg.qr, _summed(partial(_turned, basis), centred).T).Q
    return alone(_leading, _summed(partial(_scatter_along, basis), centred), n_components, basis)


def _summed(function: Callable[[Floats], Floats], values: Floats) -> Floats:
    parts = threaded(lambda rows: function(values[rows]), blocks(len(values), BLOCK_SPOTS))
    return reduce(np.add, parts)


def _turned(basis: Floats, block: Floats) -> Floats:
    return (block @ basis).T @ block


def _scatter_along(basis: Floats, block: Floats) -> Floats:
    along = block @ basis
    return along.T @ along


def _leading(scatter: Floats, n_components: int, basis: Floats | None = None) -> Floats:
    _, vectors = np.linalg.eigh(scatter.astype(np.float64))
    axes: Floats = vectors[:, ::-1][:, :n_components].astype(np.float32)
    axes = axes if basis is None else basis @ axes
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])


def pooled_components(values: Shards[Floats], n_components: int, damping: float) -> Shards[Floats]:
    """The principal components of all frames, `l2_normalise` by the power `damping`; centred."""
    means = pooled_means(values)

    def scatter(block: Floats) -> Floats:
        centred = block - means
        return centred.T @ centred

    axes = alone(_leading, values.map(partial(over_spots, scatter)).total(), n_components)
    turned = values.map(partial(by_spot, lambda x: l2_normalise((x - means) @ axes, damping)))
    return centred_together(turned) if damping else turned


def pooled_means(values: Shards[Floats]) -> Floats:
    sums = values.map(partial(over_spots, lambda block: block.sum(axis=0, dtype=np.float64)))
    return (sums.total() / values.n_spots).astype(np.float32)


def centred_together(values: Shards[Floats]) -> Shards[Floats]:
    """Values that are centred already are not copied."""
    means = pooled_means(values)
    return values if np.abs(means).max() < NIL else values.map(np.subtract, means)


def principal_components(values: Floats, n_components: int) -> Floats:
    centred = values - column_means(values)
    return centred @ principal_axes(centred, n_components)


def column_means(values: Floats) -> Floats:
    return values.mean(axis=0, dtype=np.float64).astype(np.float32)


def row_lengths(values: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", values, values))


def l2_normalise(values: Floats, power: float = 1.0) -> Floats:
    """Each row over its length to the given power: at one, rows of unit length. Zeros stay."""
    lengths = row_lengths(values)
    return values / np.where(lengths > 0, lengths, 1)[:, None] ** power
