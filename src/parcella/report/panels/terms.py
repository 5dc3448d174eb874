"""The gene sets that each domain's markers are enriched in."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.report.panel import Panel
from parcella.report.shortlists import Shortlist, by_domain
from parcella.report.wording import CORRECTED

TERMS_PER_DOMAIN = 8


class Terms(Panel):
    heading = "Enriched term"
    place = 30
    takes: ClassVar = {"terms": {"domain", "term", "overlap", "set_size", "genes", "padj"}}

    @cached_property
    def best(self) -> dict[str, Shortlist]:
        terms = self.tables["terms"]
        return by_domain(terms[terms["padj"] < SIGNIFICANT], TERMS_PER_DOMAIN)

    def methods(self) -> Iterator[str]:
        source = self.tables["terms"].attrs.get("gene_sets")
        yield (
            f"Gene sets{f' ({source})' if source else ''} were tested for over-representation "
            "among each domain's markers by the hypergeometric test against the detected genes, "
            f"{CORRECTED}."
        )
