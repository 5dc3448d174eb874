"""The scores of `parcella.evaluate`."""

from typing import ClassVar

import pandas as pd

from parcella.report.panel import Panel

MOST_COLUMNS = 16
SPREAD = {"Lowest": 0, "Median": 0.5, "Highest": 1}


class Scores(Panel):
    heading = "Scores"
    place = 110
    takes: ClassVar = {"scores": set()}

    def scores(self) -> pd.DataFrame:
        """A row for each section or, with many, their spread and the row for all together."""
        table = self.tables["scores"]
        if len(table) <= MOST_COLUMNS:
            return table
        together = table.index == "all"
        spread = table[~together].quantile(list(SPREAD.values()), numeric_only=True)
        spread.index = [f"{name} section" for name in SPREAD]
        return pd.concat([spread, table[together]])
