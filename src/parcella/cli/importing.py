"""The import of the heavy libraries, which a command puts off until it starts."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Collecting garbage while the libraries load is a fifth of their import time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
