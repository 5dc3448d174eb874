"""Maps of the spots' quality, and the domains that no gene, or only low quality, sets apart."""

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
        adata, markers = self.stored.adata, self.findings.checked("markers", set())
        return biology.domain_quality(
            adata, key=self.stored.key, quality=self.spots, markers=markers
        )

    @cached_property
    def flags(self) -> dict[str, dict[str, str]]:
        """For each flagged domain, the cause in two words and the reason."""
        return {
            row.domain: {
                "cause": "low quality" if row.low_quality else "no markers",
                "reason": row.reason,
            }
            for row in self.medians.query("flagged").itertuples()
        }

    def flagged_for(self, cause: str) -> list[str]:
        return [domain for domain, flag in self.flags.items() if flag["cause"] == cause]

    def maps(self) -> Iterator[Measure]:
        for name, column in self.spots.items():
            factor, unit = (100, "%") if name == "mito_share" else (1, "")
            yield Measure(QUALITY[name], unit, factor * column.to_numpy(float))
