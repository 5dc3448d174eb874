"""The levels as a tree: each domain under the one above that holds most of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from parcella.core.lineage import Division


@dataclass(frozen=True)
class Branch:
    """A domain in a tree that has a column for each level and a row for each leaf."""

    level: int
    code: int
    parent: int | None  # its code at the level above
    rows: range

    @property
    def middle(self) -> float:
        return (self.rows.start + self.rows.stop - 1) / 2


def branches(levels: Sequence[Division]) -> list[Branch]:
    """Every domain of levels that run from coarse to fine, each before its children."""
    children: dict[tuple[int, int | None], list[int]] = {
        (0, None): list(range(len(levels[0].names)))
    }
    for level in range(1, len(levels)):
        parents = levels[level - 1].overlaps(levels[level].codes).argmax(axis=0)
        for code, parent in enumerate(parents.tolist()):
            children.setdefault((level, parent), []).append(code)

    def below(level: int, parent: int | None, row: int) -> list[Branch]:
        found: list[Branch] = []
        for code in children.get((level, parent), ()):
            own = below(level + 1, code, row)
            rows = range(row, own[-1].rows.stop if own else row + 1)
            found += [Branch(level, code, parent, rows), *own]
            row = rows.stop
        return found

    return below(0, None, 0)
