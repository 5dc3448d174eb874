"""Each domain's marker genes, and the best of them in every domain."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from parcella import biology
from parcella.biology.genes import marker_rule as rule
from parcella.report.findings import Findings
from parcella.report.panel import Panel
from parcella.report.shortlists import Shortlist, by_domain
from parcella.report.wording import CORRECTED

MARKERS_PER_DOMAIN = 12, 50  # at first, and at most
DOT_COLUMNS, MOST_DOT_ROWS = 32, 60


class Markers(Panel):
    heading = "Markers at a glance"
    place = 20
    takes: ClassVar = {
        "markers": {
            "domain",
            "gene",
            "auc",
            "log2_fold_change",
            "detected_in",
            "detected_out",
            "padj",
        }
    }

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        if len(findings.domains) > 1:
            self.complete("markers", biology.markers, "Markers")

    @property
    def table(self) -> pd.DataFrame:
        return self.tables["markers"]

    @cached_property
    def best(self) -> dict[str, Shortlist]:
        return by_domain(self.table[rule.is_marker(self.table)], *MARKERS_PER_DOMAIN)

    def genes(self) -> Iterable[list[str]]:
        return ([row["gene"] for row in rows] for rows in self.best.values())

    def methods(self) -> Iterator[str]:
        yield (
            "Marker genes were ranked by two-sided Wilcoxon rank-sum tests on log-normalised, "
            f"unsmoothed expression, corrected for ties and {CORRECTED}. "
            f"A marker needed an adjusted p below {rule.SIGNIFICANT}, a shrunk log₂ fold change of "
            f"at least {rule.LEAST_LOG2_FOLD_CHANGE}, counts in {rule.FEWEST_DETECTED} or more "
            f"spots, and either an AUC of at least {rule.LEAST_AUC} or a detection "
            f"rate of at least {100 * rule.LEAST_DETECTED:.0f} % that was raised by a Cohen's h of "
            f"{rule.LEAST_COHENS_H} or more."
        )

    def dots(self) -> dict[str, Any] | None:
        """Per domain and top marker: the detection rate, the fold change, and that as a shade."""
        markers = self.table
        if not 2 <= (n_domains := markers["domain"].nunique()) <= MOST_DOT_ROWS:
            return None
        best = biology.top_markers(markers, int(np.clip(DOT_COLUMNS // n_domains, 1, 5)))
        if not (genes := list(best["gene"].unique())):
            return None
        table = markers[markers["gene"].isin(genes)].drop_duplicates(["domain", "gene"])
        detected, folds = (
            table.pivot(index="domain", columns="gene", values=name)[genes]
            for name in ("detected_in", "log2_fold_change")
        )
        shades = (folds / folds.max()).clip(0, 1).fillna(0)
        rows = {
            name: list(zip(detected.loc[name], folds.loc[name], shades.loc[name], strict=True))
            for name in detected.index
        }
        return {"genes": genes, "rows": rows}
