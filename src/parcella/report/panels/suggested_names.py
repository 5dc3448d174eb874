"""What each domain might be called, and why."""

from functools import cached_property
from typing import ClassVar

from parcella.report.panel import Panel


class SuggestedNames(Panel):
    heading = "Suggested names"
    place = 15
    takes: ClassVar = {"suggested_names": {"domain", "suggested_name", "reason"}}

    @cached_property
    def suggestions(self) -> dict[str, tuple[str, str]]:
        """Each domain's name, which may be empty, and the reason."""
        table = self.tables["suggested_names"]
        texts = table[["suggested_name", "reason"]].astype(object).map(_text)
        return dict(zip(table["domain"], texts.itertuples(index=False, name=None), strict=True))


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else ""
