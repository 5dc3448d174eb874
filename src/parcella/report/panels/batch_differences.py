"""How much of the difference between batches was taken out, and how much was kept."""

from functools import cached_property

import pandas as pd

from parcella.report.panel import Panel

MOST_ROWS = 24


class BatchDifferences(Panel):
    heading = "Correction between batches"
    place = 80

    def shown(self) -> bool:
        return len(self.batches) > 1

    @cached_property
    def batches(self) -> pd.DataFrame:
        return pd.DataFrame(self.stored.record.batches)

    def listed(self) -> pd.DataFrame:
        """All the batches or, of many, those that differ most from the others."""
        difference = self.batches["removed"] + self.batches["kept"]
        return self.batches[difference.rank(method="first", ascending=False) <= MOST_ROWS]
