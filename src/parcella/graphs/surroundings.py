"""The graph that the analyses of a result share: each spot's six nearest in its section."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from parcella.core.arrays import Floats, Ints, Sparse, digest_of
from parcella.graphs.neighbours import NEIGHBOURS, links, nearest

_kept: ContextVar[dict[str, Sparse]] = ContextVar("kept")


def surroundings(points: Floats, sections: Ints) -> Sparse:
    """Row i has a one for each of its neighbours. Do not write to it."""
    kept, key = _kept.get({}), digest_of([points, sections])
    if key not in kept:
        kept[key] = links(nearest(points, NEIGHBOURS, sections))
    return kept[key]


@contextmanager
def keeping_surroundings() -> Iterator[None]:
    """Inside the block, the graph of the same spots is built once."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)
