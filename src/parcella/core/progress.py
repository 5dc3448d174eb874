"""Progress of long steps: shown inside `with parcella.show_progress():`, else silent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


_display: ContextVar[Progress | None] = ContextVar("display", default=None)
_in_step = ContextVar("in_step", default=False)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw progress bars on standard error for the calls inside the block.

    Returns
    -------
    A context manager. The bars are drawn only on a terminal.

    Examples
    --------
    >>> with parcella.show_progress():
    ...     parcella.find_domains(adata, method="hast")
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, disable=not console.is_terminal) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


@contextmanager
def step(description: str) -> Iterator[None]:
    """Show a pulsing bar while a step of unknown length runs, unless it is part of another."""
    display = _display.get()
    if display is None or _in_step.get():
        yield
        return
    task = display.add_task(description, total=None)
    token = _in_step.set(True)
    try:
        yield
    finally:
        _in_step.reset(token)
    display.update(task, total=1, completed=1)


def track[Item](items: Sequence[Item], description: str) -> Iterator[Item]:
    """Yield the items under a bar, which fills when the loop ends, early or not."""
    display = _display.get()
    if display is None:
        yield from items
        return
    task = display.add_task(description, total=len(items))
    try:
        for item in items:
            yield item
            display.advance(task)
    finally:
        display.update(task, completed=len(items))
