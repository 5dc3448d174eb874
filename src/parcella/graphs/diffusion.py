"""Smoothing over the tissue, and the choice of how far to smooth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from numpy.polynomial.chebyshev import chebpow
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Sparse, blocks
from parcella.core.sparse_rows import row_totals
from parcella.core.threads import by_spot, threaded
from parcella.graphs.operators import row_stochastic

MOST_STEPS = 60
# The most steps that reach a spot's closest neighbours, and the tissue around it.
CLOSE_STEPS, NEIGHBOURHOOD_STEPS = 3, 8
TRACE_PROBES = 16
NEIGHBOURS = (3, 40)
BLOCK_SPOTS = 1 << 13
# Neighbours that are usually more rows apart than this are out of each other's cache.
CACHED_SPOTS = 1 << 15
# The weight of the terms that the series for many steps leaves out.
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Diffusion:
    """A step moves each spot half way to its neighbours' mean; `steps` is the frame's scale.

    `doubled` holds twice the operator that takes that mean, in blocks of rows. Spots that came
    shuffled stand there in `order`, at `places`. With neighbours close in memory, a step is three
    times faster.
    """

    doubled: Sequence[tuple[slice, Sparse]]
    steps: float
    order: Ints | None
    places: Ints | None

    @classmethod
    def over(cls, graph: Sparse, steps: float) -> Diffusion:
        order = places = None
        if _is_shuffled(graph):
            from scipy.sparse.csgraph import reverse_cuthill_mckee

            order = reverse_cuthill_mckee(graph, symmetric_mode=True)
            graph, places = graph[order][:, order], np.argsort(order)
        rows = blocks(graph.shape[0], BLOCK_SPOTS)
        doubled = threaded(lambda block: (block, 2 * row_stochastic(graph[block])), rows)
        return cls(doubled, steps, order, places)

    @property
    def graph(self) -> Sparse:
        # sign() sorts each row in place, which would change how the operator's sums are rounded.
        graph = sparse.vstack([rows for _, rows in self.doubled], format="csr").sign()
        return graph if self.order is None else graph[self.places][:, self.places]

    def neighbours(self, per_step: float) -> int:
        """A number of nearest neighbours in proportion to the scale."""
        return round(float(np.clip(per_step * self.steps, *NEIGHBOURS)))

    def capped(self, steps: float) -> Diffusion:
        return replace(self, steps=min(self.steps, steps))

    def shares(self, labels: Ints, k: int) -> Floats:
        """(spots, k): each domain's share of a spot's neighbourhood."""
        shares = self.smooth(np.eye(k, dtype=np.float32).take(labels, axis=0))
        return np.clip(shares, 0, 1, out=shares)

    def smooth(self, values: Floats, fraction: float = 1.0) -> Floats:
        """Diffuse for that fraction of the scale."""
        weights = _series(self.steps * fraction)
        if len(weights) == 1:
            return values
        values = np.ascontiguousarray(values)
        if self.order is None or self.places is None:
            return self._sum(weights, values)
        smoothed = self._sum(weights, by_spot(partial(np.take, values, axis=0), self.order))
        return by_spot(partial(np.take, smoothed, axis=0), self.places)

    def _sum(self, weights: list[float], values: Floats) -> Floats:
        """Clenshaw's rule for a Chebyshev series in the neighbours' mean."""
        nearer, farther = weights[-1] * values, np.zeros_like(values)

        def recur(weight: float, last: bool, block: tuple[slice, Sparse]) -> None:
            rows, operator = block
            product, target = operator @ nearer, farther[rows]
            if last:
                product *= 0.5
            product -= target
            np.multiply(values[rows], weight, out=target)
            target += product

        for degree in reversed(range(len(weights) - 1)):
            threaded(partial(recur, weights[degree], degree == 0), self.doubled)
            nearer, farther = farther, nearer
        return nearer


def _is_shuffled(graph: Sparse) -> bool:
    if (n := graph.shape[0]) <= CACHED_SPOTS:
        return False
    rows = np.arange(0, n, 1 + n // 1000)
    return bool(np.median(abs(graph.indices[graph.indptr[rows]] - rows)) > CACHED_SPOTS)


@lru_cache
def _series(steps: float) -> list[float]:
    """n steps are a polynomial in the neighbours' mean, whose Chebyshev series has 3√n terms.

    A fractional number of steps is taken as the next whole number of shorter ones.
    """
    n_steps = int(np.ceil(steps))
    rate = steps / max(n_steps, 1) / 2
    weights = chebpow([1 - rate, rate], n_steps, maxpower=None)
    weights = weights[np.cumsum(weights[::-1])[::-1] > TOLERANCE]
    return (weights / weights.sum()).tolist()


def choose_steps(graph: Sparse, values: Floats) -> int:
    """The number of steps after which the other spots best predict a spot's values.

    This is generalised cross-validation: the residual, over the square of the share of a spot's
    smoothed value that is not its own. Random signs, smoothed alongside, measure that share.
    """
    n = len(values)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (n, TRACE_PROBES))
    staying = np.where(row_totals(graph) > 0, 0.5, 1).astype(np.float32)
    operator = row_stochastic(graph) * np.float32(0.5) + sparse.diags_array(staying, format="csr")
    smoothed, probes, lowest = values, signs, np.inf
    for steps in range(MOST_STEPS):
        smoothed, probes = operator @ smoothed, operator @ probes
        residual = (values - smoothed).ravel()
        others = 1 - (
            operator.diagonal().mean() if steps == 0 else np.vdot(signs, probes) / signs.size
        )
        error = residual @ residual / max(others, 1e-6) ** 2
        if error >= lowest:
            return steps
        lowest = error
    return MOST_STEPS
