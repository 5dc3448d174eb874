"""The gene sets that each domain's markers are enriched in."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.report.panel import Panel, first_rows
from parcella.report.wording import CORRECTED

TERMS_PER_DOMAIN = 8


class Terms(Panel):
    heading = "Enriched term"
    place = 30
    takes: ClassVar = {"terms": {"domain", "term", "overlap", "set_size", "genes", "padj"}}

    @cached_property
    def best(self) -> dict[str, list[dict[str, Any]]]:
        terms = self.tables["terms"]
        return first_rows(terms[terms["padj"] < SIGNIFICANT], TERMS_PER_DOMAIN)

    def methods(self) -> Iterator[str]:
        yield (
            "Gene sets were tested for over-representation among each domain's markers by the "
            f"hypergeometric test against the detected genes, {CORRECTED}."
        )
