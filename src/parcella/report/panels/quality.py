"""Maps of the spots' quality, and the domains that low quality alone may explain."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import pandas as pd

from parcella import biology
from parcella.core.errors import InputError
from parcella.pl.measures import QUALITY, Measure
from parcella.report.findings import Findings
from parcella.report.panel import Panel


class Quality(Panel):
    heading = "Quality"
    place = 90
    takes: ClassVar = {"quality": {"counts", "genes"}}

    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.complete("quality", biology.quality, "Quality maps")
        if self.tables and not self.spots.index.equals(self.stored.adata.obs_names):
            raise InputError("The table given as quality is of other spots. Compute it again.")

    @cached_property
    def spots(self) -> pd.DataFrame:
        return self.tables["quality"].filter(QUALITY)

    @cached_property
    def medians(self) -> pd.DataFrame:
        return biology.domain_quality(self.stored.adata, key=self.stored.key, quality=self.spots)

    @cached_property
    def flags(self) -> dict[str, str]:
        flagged = self.medians.query("flagged")
        return dict(zip(flagged["domain"], flagged["reason"], strict=True))

    def maps(self) -> Iterator[Measure]:
        for name, column in self.spots.items():
            factor, unit = (100, "%") if name == "mito_share" else (1, "")
            yield Measure(QUALITY[name], unit, factor * column.to_numpy(float))
