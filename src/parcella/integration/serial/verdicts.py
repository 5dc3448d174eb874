"""Which sections were joined, as a table and in words."""

from collections.abc import Mapping, Sequence
from textwrap import shorten

import numpy as np
import pandas as pd

from parcella.core.tissue import Join
from parcella.integration.serial.likeness import LEAST_AGREEMENT, LEAST_OVERLAP, Likeness
from parcella.integration.serial.series import Laid


def series_table(series: Mapping[str, Laid], heights: pd.Series) -> pd.DataFrame:
    """A row for each section, from the lowest up. One that was left out is of stack 0."""
    names, rows = list(series), []
    for name, z in heights.items():
        row = {"section": name, "z": z, "stack": 0, "previous": "", "joined": False}
        row |= {"agreement": np.nan, "overlap": np.nan}
        row |= {"degrees": 0.0, "mirrored": False, "moved_pieces": 0}
        if laid := series.get(name):
            row |= {"stack": laid.stack + 1, "moved_pieces": laid.laying.moved_pieces}
        if laid and laid.previous is not None:
            row |= {"previous": names[laid.previous], "joined": laid.joined, **vars(laid.likeness)}
        if laid and laid.joined:
            pose = laid.laying.poses[0]
            row |= {
                "degrees": (np.degrees(pose.angle) + 180) % 360 - 180,
                "mirrored": pose.mirrored,
            }
        rows.append(row)
    return pd.DataFrame(rows)


def on_series(table: pd.DataFrame, least: float, z_given: bool) -> tuple[list[str], list[str]]:
    """Sentences on what was joined, and warnings on what was not."""
    joined = [
        f"The sections {_listed(stack['section'])} were aligned and joined, with agreements of "
        f"{_range(stack.query('joined')['agreement'])}."
        for _, stack in table.groupby("stack")
        if stack["joined"].any()
    ]
    if len(mirrored := table.query("mirrored")["section"]):
        joined.append(f"Mirrored: {_listed(mirrored)}. mirror=False (--no-mirror) forbids that.")
    if len(torn := table.query("moved_pieces > 0")["section"]):
        joined.append(f"Torn pieces were put back in {_listed(torn)}.")
    if not z_given:
        joined.append(
            "No z was given (--z), so the sections lie one spot apart, and volumes are not known."
        )
    apart = [
        f"Section {row.section!r} does not fit on {row.previous!r}, and is not joined to it: they "
        f"{_shortfall(Likeness(row.agreement, row.overlap), least)}. "
        "min_agreement=0 (--min-agreement 0) joins them."
        for row in table.query("previous != '' and not joined").itertuples()
    ]
    return joined, apart


def on_joins(joins: Sequence[Join]) -> tuple[list[str], list[str]]:
    """A sentence on the levels that have neighbours in each other, and warnings on the doubtful."""
    linked = [join for join in joins if join.agreement > 0]
    doubts = [
        f"Sections {join.lower!r} and {join.upper!r} agree by only {join.agreement:.2f} and "
        f"overlap by {join.overlap:.0%} as they lie, so they are "
        f"{'joined weakly' if join.agreement else 'not joined'}. parcella.align (--align) lays "
        "sections on each other."
        for join in joins
        if not Likeness(join.agreement, join.overlap).suffices(LEAST_AGREEMENT)
    ]
    if not linked:
        return [], doubts
    pairs = _listed([f"{join.lower} with {join.upper}" for join in linked])
    weights = _range([join.agreement for join in linked])
    return [f"Spots have neighbours across sections ({pairs}), with weights of {weights}."], doubts


def _shortfall(likeness: Likeness, least: float) -> str:
    if likeness.overlap < LEAST_OVERLAP:
        return f"overlap by only {likeness.overlap:.0%} where they match best"
    return (
        f"agree by {likeness.agreement:.2f}, and an overlap of {likeness.overlap:.0%} needs "
        f"{likeness.needed(least):.2f}"
    )


def _listed(names: Sequence[str]) -> str:
    return shorten(", ".join(names), 300, placeholder=" and others")


def _range(values: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:.2f}" for value in (min(values), max(values))))
