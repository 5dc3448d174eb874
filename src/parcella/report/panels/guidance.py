"""The guide: which spots it labelled, which of them the data contradict, and where to add to it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from parcella.io.exports.guide_findings import guide_tables
from parcella.pl.measures import Measure
from parcella.report.panel import Panel
from parcella.report.shortlists import Shortlist

FIRST_ROWS = 10
#: A suggestion is marked on this share of its section's spots, so that it can be seen.
MARKED_SHARE = 0.004


class Guidance(Panel):
    heading = "Guide"
    place = 5

    def shown(self) -> bool:
        return self.stored.record.guide is not None

    @cached_property
    def names(self) -> pd.DataFrame:
        return pd.DataFrame(self.stored.record.guide)

    @cached_property
    def found(self) -> dict[str, pd.DataFrame]:
        return guide_tables(self.stored)

    def rows(self, table: str) -> Shortlist:
        return Shortlist.of(self.found.get(table, pd.DataFrame()), FIRST_ROWS)

    def maps(self) -> Iterator[Measure]:
        stored, spots = self.stored, f"{self.findings.noun}s"
        if (guided := stored.is_guided).any():
            yield Measure(f"Guided {spots}", "", guided.astype(np.float32), (0, 1))
        if self.rows("contradicted"):
            doubted = stored.adata.obs[stored.keys.contradicted].notna().to_numpy(np.float32)
            yield Measure(f"Contradicted {spots}", "", doubted, (0, 1))
        if self.rows("suggestions"):
            yield Measure("Where to draw next", "darkest first", self._marks(), (0, 1))

    def _marks(self) -> np.ndarray:
        points, sections = self.stored.coordinates, self.stored.sections
        marks, suggestions = np.zeros(len(points), np.float32), self.rows("suggestions")
        for strength, row in zip(np.linspace(1, 0.3, len(suggestions)), suggestions, strict=True):
            if len(own := np.flatnonzero(sections == row["section"])):
                gaps = np.hypot(*(points[own, :2] - [row["x"], row["y"]]).T)
                near = own[gaps <= np.quantile(gaps, MARKED_SHARE)]
                marks[near] = np.maximum(marks[near], strength)
        return marks

    def methods(self) -> Iterator[str]:
        params, names, spots = self.stored.params, self.names, f"{self.findings.noun}s"
        n_guided, n_marked = names["guided"].sum(), (names["markers"] != "").sum()
        sources = [f"{n_guided:,} labelled {spots}"] * bool(n_guided)
        sources += [f"the {spots} that most clearly express their marker genes"] * bool(n_marked)
        yield (
            f"A guide named {len(names)} domain{'s' * (len(names) != 1)} by "
            f"{' and by '.join(sources)}. All other {spots} were assigned by kernel regression on "
            "expression and position, followed by self-trained linear discriminant analysis."
        )
        if further := int(params.n_domains or 0) - len(names):
            chosen = " (a number chosen from the data)" * bool(params.n_domains_chosen)
            yield f"Tissue unlike the guide's was put into {further} more{chosen}."
        if n_guided:
            yield (
                f"The guided {spots} kept their labels, including {names['contradicted'].sum():,} "
                "that the data contradicted, and were left out of all scores."
            )
