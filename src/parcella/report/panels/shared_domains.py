"""Which domains the sections, or patients and other groups of them, have in common."""

from collections.abc import Iterator

import pandas as pd

from parcella.adapters import inputs
from parcella.adapters.schema import SECTION_KEY
from parcella.biology.regions.make_up import PRESENT_PART_OF_HIGHEST, PRESENT_SHARE, PRESENT_SPOTS
from parcella.pl.sharing import Sharing
from parcella.report.findings import Findings
from parcella.report.panel import Panel

MOST_BARS = 150


class SharedDomains(Panel):
    heading = "Shared and private domains"
    place = 70

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        labelled = self.stored.labels.codes >= 0
        sections = self.stored.params.library_key or SECTION_KEY
        groups = {None: self.stored.sections} | {
            by: inputs.known_names(self.stored.adata, by) for by in findings.by if by != sections
        }
        self.groupings = [
            Sharing.of(self.stored, by)
            for by, names in groups.items()
            if len(names[labelled].remove_unused_categories().categories) > 1
        ]

    def shown(self) -> bool:
        return bool(self.groupings)

    def bars(self, sharing: Sharing) -> pd.DataFrame:
        """Every group's shares or, of very many, those of every second, third or later group."""
        return sharing.shares.iloc[:: -(-len(sharing.shares) // MOST_BARS)]

    def methods(self) -> Iterator[str]:
        yield (
            "A domain was counted as present in a section or group where it had at least "
            f"{PRESENT_SPOTS} spots and a share of either {PRESENT_SHARE:.0%} or "
            f"{PRESENT_PART_OF_HIGHEST:g} times its highest share. It was called private if it was "
            "present in only one."
        )
