"""The score of each number of domains that was tried."""

from functools import cached_property
from typing import Any

import numpy as np

from parcella.report.panel import Panel

# The plotting area, in the units of the template's SVG.
LEFT, RIGHT, TOP, BOTTOM = 30, 690, 28, 138


class DomainNumber(Panel):
    heading = "Number of domains"
    place = 100

    def shown(self) -> bool:
        return bool(self.points)

    @cached_property
    def points(self) -> list[dict[str, Any]]:
        if (evidence := self.stored.record.evidence) is None:
            return []
        table = evidence.loc[np.isfinite(evidence["score"]), ["n_domains", "score"]]
        if len(table) < 2:
            return []
        numbers, scores = table["n_domains"], table["score"]
        table = table.assign(
            x=np.interp(numbers, (numbers.min(), numbers.max()), (LEFT, RIGHT)).round(1),
            y=np.interp(scores, (scores.min(), scores.max()), (BOTTOM, TOP)).round(1),
            chosen=numbers == self.stored.params.n_domains,
        )
        return table.sort_values("n_domains").to_dict("records")
