"""Sections that lie above each other: as `align` left them, or as the user's coordinates do."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.inputs import alignment_of
from parcella.adapters.schema import Alignment, Source
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.graphs.neighbours import rows_by_group
from parcella.integration.serial.section_patches import pitch_of, room_of

#: In pitches: across a narrower gap, spots are among each other's nearest neighbours anyway.
NEAR = 0.5


def as_aligned(adata: AnnData, source: Source) -> Source:
    """Aligned sections are those that `align` saw, and its record says which of them are joined."""
    if (alignment := alignment_of(adata, source.spatial_key)) is None:
        return source
    return replace(source, library_key=source.library_key or alignment.library_key, stitch=False)


@dataclass(frozen=True)
class Levels:
    """The rows of each level, stack by stack and from the bottom up, with its stack and name.

    A level is a section, or several at about one height that are stitched together.
    """

    rows: list[Ints]
    stacks: list[int]
    names: list[str]


def levels_of(
    adata: AnnData,
    source: Source,
    rows: Ints,
    sections: pd.Categorical,
    points: Floats,
    near: float = NEAR,
) -> Levels | None:
    """None unless the given rows are of sections that lie above each other and are to be joined.

    Stitched sections that are `near`, in pitches, or nearer are of one level.
    """
    alignment = alignment_of(adata, source.spatial_key)
    if alignment is None and not (source.stitch and points.shape[1] == 3):
        return None
    groups = [rows[own] for own in rows_by_group(sections.codes[rows])]
    groups.sort(key=lambda own: points[own, 2].min())
    if alignment is None:
        groups = _by_height(groups, points, near)
    names = [" and ".join(sections[own].unique()) for own in groups]
    stacks = np.zeros(len(groups), int) if alignment is None else _stacks(alignment, names)
    order = np.argsort(stacks, kind="stable")
    levels = Levels([groups[i] for i in order], stacks[order].tolist(), [names[i] for i in order])
    return levels if len(groups) > 1 else None


def _stacks(alignment: Alignment, names: list[str]) -> Ints:
    stacks = alignment.sections.set_index("section")["stack"]
    if unknown := [name for name in names if name not in stacks.index]:
        raise InputError(f"Section {unknown[0]!r} was not aligned: run parcella.align again.")
    return stacks[names].to_numpy()


def _by_height(groups: list[Ints], points: Floats, near: float) -> list[Ints]:
    levels = groups[:1]
    for own in groups[1:]:
        gap = points[own, 2].min() - points[levels[-1], 2].max()
        if gap > max(room_of(points[own]), near * pitch_of(points[own])):
            levels.append(own)
        else:
            levels[-1] = np.sort(np.concatenate([levels[-1], own]))
    return levels
