"""How much memory the counts that are being read may take before they go to disk."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import psutil

BYTES_PER_SPARSE_VALUE = 8


@dataclass
class Allowance:
    #: In bytes: for the counts that are kept, and for all that reading them takes for a while.
    left: float = math.inf
    working: float = math.inf

    @classmethod
    def of(cls, stream: bool | float | None) -> Allowance:
        """From the option of `read`."""
        if isinstance(stream, bool):
            return cls(0) if stream else cls()
        memory = psutil.virtual_memory().total
        return cls(memory / 2 if stream is None else stream * 1e9, 0.8 * memory)

    def fits(self, n_values: int, working_bytes_per_value: int) -> bool:
        kept, working = n_values * BYTES_PER_SPARSE_VALUE, n_values * working_bytes_per_value
        return kept <= self.left and working <= self.working

    def take(self, n_values: int) -> None:
        self.left -= n_values * BYTES_PER_SPARSE_VALUE


_CURRENT: ContextVar[Allowance] = ContextVar("allowance")


def allowance() -> Allowance:
    """Outside `allowing`, everything is read into memory."""
    return _CURRENT.get(Allowance())


@contextmanager
def allowing(given: Allowance) -> Iterator[None]:
    """All readers within share it, however deep in a layout's code they are called."""
    token = _CURRENT.set(given)
    try:
        yield
    finally:
        _CURRENT.reset(token)
