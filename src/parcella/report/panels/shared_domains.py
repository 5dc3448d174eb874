"""Each domain's share of each section."""

from functools import cached_property

import pandas as pd

from parcella import biology
from parcella.report.panel import Panel


class SharedDomains(Panel):
    heading = "Sections"
    place = 70

    def shown(self) -> bool:
        return len(self.shares) > 1

    @cached_property
    def shares(self) -> pd.DataFrame:
        return biology.shares(self.stored.adata, key=self.stored.key)
