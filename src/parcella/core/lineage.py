"""Levels above and below the main domains: who belongs to whom, with names and colours to match."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from parcella.core.arrays import Ints
from parcella.core.colours import related_colours

MOST_NAMED_MEMBERS = 4


@dataclass(frozen=True)
class Division:
    """The spots' domains at one level, none of them empty, and a colour for each."""

    labels: pd.Categorical
    colours: list[str]

    @cached_property
    def codes(self) -> Ints:
        return self.labels.codes.astype(np.intp)

    @property
    def names(self) -> list[str]:
        return list(self.labels.categories)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.colours) + 1)[1:]

    def overlaps(self, codes: Ints) -> Ints:
        """How many spots each domain (row) shares with each of other codes (column)."""
        shape = len(self.colours) + 1, int(codes.max(initial=0)) + 2
        pairs = (self.codes + 1) * shape[1] + codes + 1
        return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)[1:, 1:]


def nested(
    main: Division, coarser: Mapping[str, Ints], finer: Mapping[str, Ints]
) -> dict[str, Division]:
    """Name and colour the levels, each side in order away from `main`. The code -1 is no domain.

    Codes that are nested keep their spots. Others, as curation leaves them, are made to fit.
    """
    levels, below, above = {}, main, main
    for name, codes in coarser.items():
        levels[name] = below = _merged(main, below, codes)
    for name, codes in finer.items():
        levels[name] = above = _parted(main, above, codes)
    return levels


def _merged(main: Division, below: Division, codes: Ints) -> Division:
    """Each domain below joins the group that holds most of it."""
    groups = below.overlaps(codes).argmax(axis=1)[main.overlaps(below.codes).argmax(axis=1)]
    groups = pd.factorize(groups)[0]
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    names = [_joint_name([main.names[code] for code in own]) for own in members]
    colours = [main.colours[own[main.sizes[own].argmax()]] for own in members]
    return _division(np.append(groups, -1)[main.codes], names, colours)


def _joint_name(members: list[str]) -> str:
    if len(members) <= MOST_NAMED_MEMBERS:
        return "+".join(members)
    named = MOST_NAMED_MEMBERS - 1
    return f"{'+'.join(members[:named])} and {len(members) - named} more"


def _parted(main: Division, above: Division, codes: Ints) -> Division:
    """Each domain above is cut by the codes. Its largest part comes first and keeps its colour."""
    overlaps = above.overlaps(codes)
    recoded = np.full(np.add(overlaps.shape, 1), -1)  # the last row and column serve the code -1
    names: list[str] = []
    kept = {}
    for parent, (name, sizes) in enumerate(zip(above.names, overlaps, strict=True)):
        if count := int(np.count_nonzero(sizes)):
            kept[len(names)] = above.colours[parent]
            parts = np.argsort(-sizes, kind="stable")[:count]
            recoded[parent, parts] = len(names) + np.arange(count)
            names += _part_names(name, count)
    codes = recoded[above.codes, codes]
    families = main.overlaps(codes).argmax(axis=0)
    return _division(codes, names, related_colours(main.colours, families, keep=kept))


def _part_names(name: str, count: int) -> list[str]:
    """From ten parts on they are 2.01, 2.02, …, since a spreadsheet reads 2.10 as 2.1."""
    width = len(str(count))
    return [name] if count == 1 else [f"{name}.{i + 1:0{width}}" for i in range(count)]


def _division(codes: Ints, names: list[str], colours: list[str]) -> Division:
    distinct: dict[str, None] = {}
    for name in names:
        while name in distinct:  # a user may have named two domains "A" and "A.1"
            name += "*"
        distinct[name] = None
    return Division(pd.Categorical.from_codes(codes, list(distinct)), colours)
