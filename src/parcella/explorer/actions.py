"""What the page can ask the workbench to do."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from parcella.core.errors import InputError
from parcella.explorer import marking
from parcella.explorer.selections import drawn_rows
from parcella.explorer.work import Marks
from parcella.explorer.workbench import Workbench
from parcella.report.payload import Layout

ON_REGIONS = {"erase": marking.erased, "mask": marking.masked, "unmask": marking.unmasked}


def perform(bench: Workbench, layout: Layout, asked: Mapping[str, Any]) -> str:
    """Returns a sentence if the user should know of a side effect."""
    action, revision = asked.get("action"), asked.get("revision", -1)
    value = " ".join(str(asked.get("value", "")).split())
    change: Callable[[Marks], Marks]
    match action:
        case "undo" | "redo":
            bench.step(revision, -1 if action == "undo" else 1)
            return ""
        case "rename" | "merge" | "split" | "colour":
            bench.curate(revision, (action, str(asked.get("domain")), value))
            return ""
        case "number":
            change = partial(marking.numbered, number=value)
        case "stroke":
            change = partial(marking.stroked, rows=drawn_rows(layout, asked), name=value)
        case "erase" | "mask" | "unmask":
            change = partial(ON_REGIONS[action], rows=drawn_rows(layout, asked))
        case _:
            raise InputError(f"There is no action {action!r}.")
    return _on_finding_again(bench, revision, change)


def _on_finding_again(bench: Workbench, revision: int, change: Callable[[Marks], Marks]) -> str:
    reshaped = any(edit[0] in ("merge", "split") for edit in bench.state.work.edits)
    if lost := bench.mark(revision, change):
        return f"No domain is called {' or '.join(f'“{name}”' for name in lost)} any more."
    return "The domains were found again. Check those that you had merged or split." * reshaped
