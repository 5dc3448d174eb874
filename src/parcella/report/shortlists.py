"""Lists that are longer than the page shows at first, or at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

MOST_ROWS = 100


@dataclass(frozen=True)
class Shortlist:
    """For the macros `fold` and `more`, which hide the rows after the `first` and count them."""

    rows: list[Any]
    first: int
    total: int

    @classmethod
    def of(cls, table: pd.DataFrame, first: int, most: int = MOST_ROWS) -> Shortlist:
        return cls(table.head(most).to_dict("records"), first, len(table))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def by_domain(table: pd.DataFrame, first: int, most: int = MOST_ROWS) -> dict[str, Shortlist]:
    groups = table.groupby("domain", observed=True)
    return {str(domain): Shortlist.of(rows, first, most) for domain, rows in groups}
