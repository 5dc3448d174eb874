"""The domains that each domain borders on."""

from functools import cached_property

from parcella import biology
from parcella.biology.regions.summaries import touching
from parcella.report.panel import Panel


class Borders(Panel):
    heading = "Borders on"
    place = 10

    def shown(self) -> bool:
        return any(self.neighbours.values())

    @cached_property
    def neighbours(self) -> dict[str, list[str]]:
        names = self.findings.domains
        borders = biology.contacts(self.stored.adata, key=self.stored.key).to_numpy()
        return {
            name: [names[code] for code in codes]
            for name, codes in zip(names, touching(borders), strict=True)
        }
