"""The work on one result: its history, its unsaved state, and who may change it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

from anndata import AnnData

from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.explorer import carrying
from parcella.explorer.copies import shallow_copy
from parcella.explorer.journal import Journal, stamp
from parcella.explorer.marking import as_curated
from parcella.explorer.saved_result import SavedResult
from parcella.explorer.work import Edit, Marks, Origin, Work


class ConflictError(InputError):
    """The page that asks for a change does not show the present state."""


@dataclass(frozen=True, eq=False)
class State:
    """Never changed, so that a request can go on with it while the work moves on."""

    revision: int
    saved: SavedResult
    history: tuple[Work, ...]
    position: int
    adata: AnnData

    @property
    def work(self) -> Work:
        return self.history[self.position]

    @property
    def stored(self) -> Stored:
        return Stored(self.adata)


class Workbench:
    """Each change names the revision that its page shows. A change that fails leaves no trace."""

    def __init__(self, file: Path, origin: Origin) -> None:
        self.file, self.origin, self.lock = file, origin, Lock()
        self._open(revision=0)

    def curate(self, revision: int, edit: Edit) -> None:
        with self._changing(revision) as state:
            self._add(replace(state.work, edits=(*state.work.edits, edit)))

    def mark(self, revision: int, change: Callable[[Marks], Marks]) -> list[str]:
        """Find the domains again. Returns the user's names that no new domain could take."""
        with self._changing(revision) as state:
            before, marks = state.stored, change(as_curated(state.work.marks, state.stored))
            found = Stored(state.saved.under(Work(marks)))
            named = Work(marks, tuple(carrying.name_edits(before, found, set(marks.strokes))))
            after = Stored(state.saved.under(named))
            self._add(Work(marks, (*named.edits, *carrying.colour_edits(before, after))))
            kept = after.labels.categories
            return [name for name in carrying.given_names(before) if name not in kept]

    def step(self, revision: int, by: int) -> None:
        """Undo or redo."""
        with self._changing(revision) as state:
            if not 0 <= state.position + by < len(state.history):
                raise InputError(f"There is nothing to {'undo' if by < 0 else 'redo'}.")
            self._go(state.history, state.position + by)

    def save(self, revision: int) -> str:
        with self._changing(revision) as state:
            saved, work = state.saved, state.work
            command = self.origin.save(
                shallow_copy(state.adata),
                work,
                marked=work.marks is not saved.work.marks,
                renamed=carrying.successors(Stored(saved.adata), state.stored),
            )
            self.journal.write(saved.work)
            self._open(revision + 1)
            return command

    @contextmanager
    def _changing(self, revision: int) -> Iterator[State]:
        if self.origin.refusal:
            raise InputError(self.origin.refusal)
        with self.lock:
            if stamp(self.file) != self.journal.result:
                raise ConflictError(
                    f"{self.file} was replaced after this explorer had opened it, so nothing was "
                    "changed. Stop parcella explore, and start it again."
                )
            if self.journal.is_news():
                self._resume(self.state.saved, self.state.revision + 1)
            if revision != self.state.revision:
                raise ConflictError(
                    "The work was changed in another tab, so this change was not made. The page "
                    "now shows the latest state."
                )
            yield self.state

    def _open(self, revision: int) -> None:
        saved = SavedResult(self.file, self.origin)
        self.journal = Journal(self.file, saved.work)
        self._resume(saved, revision)

    def _resume(self, saved: SavedResult, revision: int) -> None:
        work = self.journal.read()
        history = (work,) if work == saved.work else (saved.work, work)
        self.state = State(revision, saved, history, len(history) - 1, saved.under(work))

    def _add(self, work: Work) -> None:
        position = self.state.position + 1
        self._go((*self.state.history[:position], work), position)

    def _go(self, history: tuple[Work, ...], position: int) -> None:
        state = self.state
        adata = state.saved.under(history[position])
        self.journal.write(history[position])
        self.state = State(state.revision + 1, state.saved, history, position, adata)
