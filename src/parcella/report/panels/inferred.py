"""What Parcella concluded about the data without being told, above the map."""

from parcella.report.panel import Panel
from parcella.report.wording import abridged


class Inferred(Panel):
    heading = "What was inferred about the data"
    place = 0

    def shown(self) -> bool:
        return bool(self.sentences()) or not self.stored.record.supported

    def sentences(self) -> list[str]:
        return abridged(self.stored.record.inferred, f"uns[{self.stored.key!r}]['inferred']")
