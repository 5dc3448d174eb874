"""The pairs of ligand and receptor that stand out at each border, and how they change."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import ClassVar

import pandas as pd

from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.core.errors import InputError
from parcella.report.panel import Panel
from parcella.report.shortlists import MOST_ROWS, Shortlist
from parcella.report.wording import CORRECTED, design

PAIRS_PER_BORDER = 5, 40  # at first, and at most
LISTED_BORDERS, LISTED_CHANGES = 30, 20
SIGNAL = {"ligand", "receptor", "sender", "receiver", "padj"}


class BorderSignals(Panel):
    heading = "Signals"
    place = 45
    takes: ClassVar = {
        "signals": SIGNAL | {"score"},
        "signal_comparison": SIGNAL | {"condition", "reference", "log2_fold_change"},
    }

    def called(self, name: str) -> pd.DataFrame:
        table = self.tables[name].astype({"sender": str, "receiver": str})
        if stale := {*table["sender"].unique(), *table["receiver"].unique()} - set(
            self.findings.domains
        ):
            raise InputError(
                f"The table given as {name} has the domains {sorted(stale)}. Compute it again."
            )
        return table[table["padj"] < SIGNIFICANT]

    @cached_property
    def borders(self) -> Shortlist:
        """The sender, the receiver, and their significant pairs."""
        if "signals" not in self.tables:
            return Shortlist([], 0, 0)
        rows = self.called("signals").sort_values("score", ascending=False)
        groups = rows.groupby(["sender", "receiver"], sort=False)
        best = islice(groups, MOST_ROWS)
        listed = [(*sides, Shortlist.of(own, *PAIRS_PER_BORDER)) for sides, own in best]
        return Shortlist(listed, LISTED_BORDERS, groups.ngroups)

    @cached_property
    def changes(self) -> Shortlist:
        return Shortlist.of(self.called("signal_comparison").sort_values("padj"), LISTED_CHANGES)

    def genes(self) -> Iterator[list[str]]:
        for *_, rows in self.borders:
            yield [row[side] for row in rows for side in ("ligand", "receptor")]

    def methods(self) -> Iterator[str]:
        if "signals" in self.tables:
            yield (
                "Ligand–receptor pairs were scored on neighbouring spots, between adjoining "
                "domains and within each, against a null that keeps each gene's spatial pattern "
                f"and against unrelated genes at the same border, {CORRECTED}."
            )
        if "signal_comparison" in self.tables:
            yield (
                "The strength of each pair was compared between replicates by t-tests"
                f"{design(self.tables['signal_comparison'])}."
            )
