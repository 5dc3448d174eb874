"""What differs between conditions: each domain's share of the tissue, and its genes."""

from collections.abc import Iterator
from functools import cached_property
from importlib.metadata import version
from typing import Any, ClassVar

from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.report.panel import Panel
from parcella.report.shortlists import Shortlist
from parcella.report.wording import CORRECTED, abridged

NAMED_GENES = 6, 50  # at first, and at most
CONTRAST = {"domain", "condition", "reference", "padj"}
SHARE_TEST = (
    "The domains' shares of the tissue were compared by t-tests on the arcsine of the root of "
    f"each replicate's share, {CORRECTED}."
)


class Conditions(Panel):
    heading = "Conditions"
    place = 50
    takes: ClassVar = {
        "comparison": CONTRAST | {"gene", "log2_fold_change"},
        "share_comparison": CONTRAST | {"share", "reference_share"},
    }

    @cached_property
    def changes(self) -> dict[tuple[str, str], dict[str, dict[str, Any]]]:
        """For each pair of conditions and each domain: its shares, and the genes that differ."""
        changes: dict[tuple[str, str], dict[str, dict[str, Any]]] = {}
        genes = self.tables.get("comparison")
        skipped = {} if genes is None else genes.attrs.get("skipped", {})
        for table in self.tables.values():
            groups = table.groupby(["condition", "reference", "domain"], observed=True)
            for (condition, reference, domain), rows in groups:
                blank = {name: {"skipped": skipped.get(name)} for name in self.findings.domains}
                change = changes.setdefault((condition, reference), blank)[domain]
                if table is not genes:
                    change["share"] = rows.iloc[0].to_dict()
                    continue
                hits = rows[rows["padj"] < SIGNIFICANT].sort_values("padj")
                change["genes"] = [
                    Shortlist.of(side, *NAMED_GENES)
                    for side in (hits[sign * hits["log2_fold_change"] > 0] for sign in (1, -1))
                ]
        return changes

    def genes(self) -> Iterator[list[str]]:
        for domains in self.changes.values():
            for change in domains.values():
                for named in change.get("genes", ()):
                    yield [row["gene"] for row in named]

    def notes(self) -> list[str]:
        """What the tests inferred about the design, and what they left out."""
        notes = (note for table in self.tables.values() for note in table.attrs.get("notes", ()))
        return abridged(notes, "the tables' attrs['notes']")

    def methods(self) -> Iterator[str]:
        """A table describes its own test, unless it has been through a file."""
        if (genes := self.tables.get("comparison")) is not None:
            release = version("pydeseq2")
            yield f"Conditions were compared within each domain with PyDESeq2 {release}."
            yield genes.attrs.get("methods", "Counts were summed per replicate.")
        if (shares := self.tables.get("share_comparison")) is not None:
            yield shares.attrs.get("methods", SHARE_TEST)
