"""The pairs of ligand and receptor that stand out at each border, and how they change."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from parcella.biology.genes.marker_genes import SIGNIFICANT
from parcella.core.errors import InputError
from parcella.report.panel import Panel
from parcella.report.wording import CORRECTED

PAIRS_PER_BORDER, LISTED_BORDERS, LISTED_CHANGES = 5, 30, 20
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
    def borders(self) -> list[tuple[str, str, int, list[dict[str, Any]]]]:
        """The sender, the receiver, the number of significant pairs, and the best of them."""
        if "signals" not in self.tables:
            return []
        rows = self.called("signals").sort_values("score", ascending=False)
        return [
            (sender, receiver, len(own), own.head(PAIRS_PER_BORDER).to_dict("records"))
            for (sender, receiver), own in rows.groupby(["sender", "receiver"], sort=False)
        ][:LISTED_BORDERS]

    @cached_property
    def changes(self) -> list[dict[str, Any]]:
        return self.called("signal_comparison").nsmallest(LISTED_CHANGES, "padj").to_dict("records")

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
            yield "The strength of each pair was compared between replicates by t-tests."
