"""The commonest cell types of each domain."""

from functools import cached_property
from typing import ClassVar

from parcella.report.panel import Panel
from parcella.report.shortlists import Shortlist, by_domain

TYPES_PER_DOMAIN, LEAST_SHARE = 8, 0.005


class CellTypeShares(Panel):
    heading = "Cell type"
    place = 40
    takes: ClassVar = {"composition": {"domain", "cell_type", "share"}}

    @cached_property
    def commonest(self) -> dict[str, Shortlist]:
        table = self.tables["composition"].sort_values("share", ascending=False)
        return by_domain(table[table["share"] >= LEAST_SHARE], TYPES_PER_DOMAIN)
