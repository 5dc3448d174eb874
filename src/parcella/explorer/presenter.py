"""A state of the work as the page shows it."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from parcella.adapters.heights import grouping_columns
from parcella.core.arrays import Ints
from parcella.explorer.further_layers import offered
from parcella.explorer.gene_index import GeneIndex
from parcella.explorer.image_tiles import ImageTiles
from parcella.explorer.selections import region_markers
from parcella.explorer.workbench import State
from parcella.report.findings import Findings
from parcella.report.gene_maps import GeneMaps
from parcella.report.packing import pack
from parcella.report.panel import shown_panels
from parcella.report.panels.inferred import Inferred
from parcella.report.panels.markers import MARKERS_PER_DOMAIN
from parcella.report.payload import Layout
from parcella.report.rendering import context, rendered, template, whole_page
from parcella.report.shortlists import Shortlist
from parcella.report.wording import title_of

FOLDER = Path(__file__).parent
MOST_SPOTS = 5_000_000
UNSAVED = (
    "The domains have changed. Their markers and quality are up to date; enriched terms, cell "
    "types, signals, comparisons and scores return when you save."
)


class Presenter:
    """It holds what no edit changes: where the spots lie, their genes and their images."""

    def __init__(self, state: State) -> None:
        stored = state.stored
        self.layout = Layout(stored, MOST_SPOTS)
        self.tiles = ImageTiles(stored, self.layout)
        self.genes = GeneIndex(GeneMaps(stored, self.layout.rows))
        self.mapped = {*stored.gene_names, *stored.adata.var_names}
        self.first = Findings(stored, {})  # it knows whether the rows are cells
        self.with_tables = lru_cache(maxsize=1)(self._with_tables)

    def close(self) -> None:
        self.genes.close()
        self.tiles.close()

    def page(self, state: State) -> str:
        result = self.at_once(state)
        slots, data = result.pop("slots"), self._constant | {"result": result}
        values = {
            "title": title_of(state.stored.sections.categories),
            "data": data,
            "slots": slots,
            "refusal": state.saved.origin.refusal,
        }
        return whole_page("explorer.html", FOLDER, **values)

    def at_once(self, state: State) -> dict[str, Any]:
        """The map and the list of domains, without the tables that take time."""
        findings = Findings(state.stored, {}, cells=self.first.cells)
        result, slots = rendered(findings, [Inferred(findings)], self.layout, self.mapped)
        return result | {"slots": slots | {"parts": ""}, "work": self._work(state)}

    def region(self, state: State, rows: Ints) -> str:
        table, sampled = region_markers(state.stored, rows)
        markers = Shortlist.of(table, *MARKERS_PER_DOMAIN)
        shared = context(self.first.noun, self.mapped)
        return template("region.html", FOLDER).render(
            shared, size=len(rows), markers=markers, sampled=sampled
        )

    def _with_tables(self, state: State) -> dict[str, Any]:
        saved, tables = state.saved, state.saved.tables_for(state.adata)
        notes = [UNSAVED] if tables is None else list(saved.notes.get("notes", ()))
        by = list(state.saved.origin.groupings or grouping_columns(state.adata))
        findings = Findings(
            state.stored, tables or {}, by, notes + self.first.notes, self.first.cells
        )
        with findings.sharing_work():
            result, slots = rendered(findings, shown_panels(findings), self.layout, self.mapped)
        return result | {"slots": slots, "work": self._work(state)}

    def _work(self, state: State) -> dict[str, Any]:
        marks = state.work.marks
        return {
            "revision": state.revision,
            "unsaved": state.work != state.saved.work,
            "canUndo": state.position > 0,
            "canRedo": state.position + 1 < len(state.history),
            "guided": pack(np.flatnonzero(np.isin(self.layout.rows, marks.strokes.index))),
            "nNames": len(marks.names),
            "nDomains": marks.n_domains,
            "layers": offered(state.stored),
        }

    @cached_property
    def _constant(self) -> dict[str, Any]:
        return {
            "layout": self.layout.payload(),
            "genes": self.genes.maps.catalogue() if self.mapped else None,
            "tiles": self.tiles.described(),
        }
