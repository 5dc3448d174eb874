"""Lay each section of a series on the one before it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.progress import track
from parcella.integration.serial.likeness import Likeness
from parcella.integration.serial.patterns import contrasted
from parcella.integration.serial.poses import Pose
from parcella.integration.serial.section_patches import SectionPatches
from parcella.integration.serial.tears import Laying, best_laying, pieces_of
from parcella.integration.serial.warps import best_warp


@dataclass(frozen=True)
class Rules:
    """`parcella.align` explains each."""

    mirror: bool
    warp: bool
    min_agreement: float

    def __post_init__(self) -> None:
        if not 0 <= self.min_agreement <= 1:
            raise InputError(f"min_agreement must be from 0 to 1, not {self.min_agreement!r}.")


@dataclass(frozen=True)
class Laid:
    """Where a section goes. It was compared with section number `previous`, if with any.

    Sections that are joined, directly or through others, are of one `stack`.
    """

    laying: Laying
    stack: int
    previous: int | None = None
    likeness: Likeness | None = None
    joined: bool = False
    afterwards: Callable[[Floats], Floats] = np.asarray

    def __call__(self, points: Floats) -> Floats:
        return self.afterwards(self.laying(points))


def lay_series(sections: Sequence[SectionPatches], rules: Rules) -> list[Laid]:
    """The first section stays where it is. One that fits nothing begins a new stack."""
    series = [Laid(Laying.whole(Pose()), stack=0)]
    for index in track(range(1, len(sections)), "Aligning"):
        moving, last = sections[index], index - 1
        laid = _onto(last, series, sections, moving, rules)
        # One stray or ruined section must not cut the series in two.
        earlier = [i for i, each in enumerate(series) if each.stack != series[last].stack]
        if not laid.joined and earlier:
            skipping = _onto(earlier[-1], series, sections, moving, rules)
            laid = skipping if skipping.joined else laid
        if not laid.joined:
            shift = series[last](sections[last].points).mean(axis=0) - moving.centre
            stack = max(each.stack for each in series) + 1
            laid = Laid(Laying.whole(Pose(shift=shift)), stack, last, laid.likeness)
        elif (mended := _mended(laid, series, sections, moving, rules)) is not None:
            series[laid.previous or 0] = mended
            laid = _onto(laid.previous or 0, series, sections, moving, rules)
        series.append(laid)
    return series


def _onto(
    previous: int,
    series: list[Laid],
    sections: Sequence[SectionPatches],
    moving: SectionPatches,
    rules: Rules,
) -> Laid:
    below = series[previous]
    fixed, moving = contrasted(sections[previous].at(below(sections[previous].points)), moving)
    laying = best_laying(fixed, moving, [False, True][: 1 + rules.mirror])
    moving = moving.at(laying(moving.points))
    # Judged before bending, which would flatter any pair.
    likeness = Likeness.of(fixed, moving)
    laid = Laid(laying, below.stack, previous, likeness, likeness.suffices(rules.min_agreement))
    if rules.warp and laid.joined:
        return replace(laid, afterwards=best_warp(fixed, moving))
    return laid


def _mended(
    laid: Laid,
    series: list[Laid],
    sections: Sequence[SectionPatches],
    moving: SectionPatches,
    rules: Rules,
) -> Laid | None:
    """A stack's first section, if it is torn, with its pieces put together on the second."""
    first, torn = series[laid.previous or 0], sections[laid.previous or 0]
    if sum(each.stack == laid.stack for each in series) > 1 or len(pieces_of(torn)) < 2:
        return None
    whole, torn = contrasted(moving.at(laid.laying(moving.points)), torn)
    laying = best_laying(whole, torn, [False, True][: 1 + rules.mirror])
    if not laying.moved_pieces:
        return None
    back = laying.poses[0].undone()
    return replace(first, laying=laying, afterwards=lambda points: first(back(points)))
