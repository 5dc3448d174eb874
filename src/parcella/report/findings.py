"""What every panel of a report works from: the result, the given tables and the page's notes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from parcella.adapters.stored import Stored
from parcella.biology.remembered import is_remembered, remembering
from parcella.core.errors import InputError
from parcella.report.levels import Level, labellings
from parcella.report.nouns import are_cells


@dataclass
class Findings:
    stored: Stored
    tables: Mapping[str, pd.DataFrame | None]
    #: The columns of obs that group the sections, such as the patient.
    by: Sequence[str] = ()
    #: Sentences under the map.
    notes: list[str] = field(default_factory=list)
    #: Whether the rows are cells; None leaves that to the data.
    cells: bool | None = None

    #: The tables that panels made for themselves, which later panels may use.
    computed: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.cells is None:
            self.cells, inferred = are_cells(self.stored)
            self.notes += inferred

    @property
    def noun(self) -> str:
        return "cell" if self.cells else "spot"

    @cached_property
    def domains(self) -> list[str]:
        return list(self.stored.labels.categories)

    @cached_property
    def levels(self) -> list[Level]:
        return labellings(self.stored)

    def checked(self, name: str, columns: set[str]) -> pd.DataFrame | None:
        """The table of that name, if it was given. It must fit the domains as they are now."""
        if (table := self.computed.get(name, self.tables.get(name))) is None:
            return None
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"{name} must be a table (DataFrame), not {type(table).__name__}.")
        if missing := columns - set(table):
            raise InputError(f"The table given as {name} lacks the columns {sorted(missing)}.")
        if "domain" not in table:
            return table
        table = table.assign(domain=pd.Categorical(table["domain"]).rename_categories(self._name))
        if stale := set(table["domain"].dropna().unique()) - set(self.domains):
            raise InputError(
                f"The table given as {name} has the domains {sorted(stale)}, but "
                f"obs[{self.stored.key!r}] has {self.domains}. Compute the table again."
            )
        return table

    def _name(self, domain: object) -> str:
        """Read back from a CSV file, the domain "1" is the number 1, or 1.0 beside "2.1"."""
        if isinstance(domain, float):
            numbers = pd.to_numeric(self.domains, errors="coerce")
            return dict(zip(numbers, self.domains, strict=True)).get(domain, str(domain))
        return str(domain)

    def sharing_work(self) -> AbstractContextManager[None]:
        """Inside the block the panels' analyses read the counts once, as those of a run do."""
        stored = self.stored
        return nullcontext() if is_remembered(stored) else remembering(stored.adata, stored.key)

    @contextmanager
    def attempting(self, parts: str) -> Iterator[None]:
        """What the data do not allow is left out, and a note says why."""
        try:
            yield
        except InputError as error:
            self.notes.append(f"{parts} are left out. {error}")
