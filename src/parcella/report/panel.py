"""What a panel of the report declares, and how the panels are found."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd

from parcella.pl.measures import Measure
from parcella.report import panels
from parcella.report.findings import Findings

#: The file, beside a run's tables, that holds what each knows of itself.
NOTES = "table_notes.json"


class Panel:
    """One subject of the report: a subclass in `panels/NAME.py`, with `panels/NAME.html`.

    The template's body is a part of the page below the map. It may also define the macros
    `notice()`, above the map, and `badge(domain)`, `subtitle(domain)` and `detail(domain)`, in
    the list of domains, with `level_subtitle(key, domain)` and `level_detail(key, domain)` for the
    other levels. It sees this object as `panel` and the macros of `parts.html` as `show`.
    """

    heading: ClassVar[str]
    #: Panels follow each other in this order, on the page and in the methods paragraph.
    place: ClassVar[int]
    #: Its keywords of `write_report`, each with the columns that the table must have.
    takes: ClassVar[Mapping[str, set[str]]] = {}

    def __init__(self, findings: Findings) -> None:
        self.findings, self.stored = findings, findings.stored
        checked = {name: findings.checked(name, columns) for name, columns in self.takes.items()}
        #: Those of its tables that were given.
        self.tables = {name: table for name, table in checked.items() if table is not None}

    @property
    def name(self) -> str:
        return type(self).__module__.rpartition(".")[2]

    def complete(self, name: str, analysis: Callable[..., pd.DataFrame], parts: str) -> None:
        """Compute a table that was not given. If the data do not allow it, a note names `parts`."""
        if name not in self.tables:
            with self.findings.attempting(parts):
                table = analysis(self.stored.adata, key=self.stored.key)
                self.tables[name] = self.findings.computed[name] = table

    def shown(self) -> bool:
        """A panel that is not shown is asked for nothing else."""
        return bool(self.tables)

    def genes(self) -> Iterable[Sequence[str]]:
        """Lists of genes, best first. If not all genes can be mapped, these take turns."""
        return ()

    def maps(self) -> Iterable[Measure]:
        """Other values, one for each spot, that the map can be coloured by."""
        return ()

    def methods(self) -> Iterable[str]:
        """Its sentences of the methods paragraph."""
        return ()


def panel_types() -> list[type[Panel]]:
    """The panels that the modules in `panels/` define, in their order."""
    found = pkgutil.iter_modules(panels.__path__, f"{panels.__name__}.")
    modules = {importlib.import_module(module.name) for module in found}
    kinds = {
        kind
        for module in modules
        for kind in vars(module).values()
        if isinstance(kind, type) and issubclass(kind, Panel) and kind is not Panel
    }
    return sorted(kinds, key=lambda kind: (kind.place, kind.__module__))


def shown_panels(findings: Findings) -> list[Panel]:
    return [panel for kind in panel_types() if (panel := kind(findings)).shown()]


def table_names() -> set[str]:
    """The keywords of `write_report` that the panels take."""
    return {name for kind in panel_types() for name in kind.takes}


def reported(tables: Mapping[str, pd.DataFrame | None]) -> dict[str, Any]:
    """Those of the tables that some panel takes, as keywords for `write_report`."""
    taken = table_names()
    return {name: table for name, table in tables.items() if name in taken}
