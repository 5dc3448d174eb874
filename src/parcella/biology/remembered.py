"""Lets the analyses of one result share their work, while that result does not change."""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any

from anndata import AnnData

from parcella.adapters.stored import Stored

_memory: ContextVar[tuple[Stored, dict[Hashable, Any]] | None] = ContextVar("memory", default=None)


@contextmanager
def remembering(adata: AnnData, key: str = "domain") -> Iterator[None]:
    """Inside the block, neither the counts nor the domains may be changed."""
    token = _memory.set((Stored(adata, key), {}))
    try:
        yield
    finally:
        _memory.reset(token)


def remembered[Value](stored: Stored, name: Hashable, make: Callable[[], Value]) -> Value:
    """What `make` gives. For the result of the enclosing block, it is made once."""
    if (values := _values(stored)) is None:
        return make()
    if name not in values:
        values[name] = make()
    value = values[name]
    return value.result() if isinstance(value, Future) else value


def begin(stored: Stored, name: Hashable, make: Callable[[], object], aside: Executor) -> None:
    """Start on what `remembered` will be asked for. An error is raised for whoever asks."""
    if (values := _values(stored)) is not None and name not in values:
        values[name] = aside.submit(copy_context().run, make)


def is_remembered(stored: Stored) -> bool:
    return _values(stored) is not None


def _values(stored: Stored) -> dict[Hashable, Any] | None:
    own, values = _memory.get() or (None, None)
    return values if own and own.adata is stored.adata and own.key == stored.key else None
