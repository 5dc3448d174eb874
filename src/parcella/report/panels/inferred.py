"""What Parcella concluded about the data without being told, above the map."""

from parcella.report.panel import Panel

MOST_SENTENCES = 50


class Inferred(Panel):
    heading = "What was inferred about the data"
    place = 0

    def shown(self) -> bool:
        return bool(self.sentences()) or not self.stored.record.supported

    def sentences(self) -> list[str]:
        """Each sentence once. Readers may leave one for every section, and those come first."""
        sentences = list(dict.fromkeys(map(str, self.stored.record.inferred)))
        if (excess := len(sentences) - MOST_SENTENCES) > 1:
            half, where = MOST_SENTENCES // 2, f"uns[{self.stored.key!r}]['inferred']"
            sentences[half:-half] = [f"{excess:,} more such sentences are in {where}."]
        return sentences
