"""The sections of a simulated cohort, and the platforms that measure them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from parcella.core.errors import InputError


class SimulatedPlatform(NamedTuple):
    pitch: float  # µm
    diameter: float  # µm
    jitter: float  # in pitches
    cells_per_spot: int
    depth: float


PLATFORMS = {
    "spots": SimulatedPlatform(100, 55, 0, 8, 600),
    "cells": SimulatedPlatform(14, 10, 0.3, 1, 80),
}


@dataclass(frozen=True)
class Section:
    """One section of a cohort.

    Parameters
    ----------
    n_spots, platform, depth
        As in `simulate`.
    donor
        Sections of one donor share that donor's effect. By default each has a donor of its own.
    treated
        Whether the section carries the change that `simulate_cohort` plants.
    missing
        The names of domains that give way to their neighbours, as at another stage.

    Examples
    --------
    >>> parcella.datasets.Section(2000, "cells", donor="mouse 1", treated=True)
    """

    n_spots: int = 3000
    platform: Literal["spots", "cells"] = "spots"
    depth: float | None = None
    donor: str | None = None
    treated: bool = False
    missing: Sequence[str] = ()


def check_design(
    sections: Sequence[Section],
    tissue: str,
    n_broad: int,
    n_genes: int,
    names: list[str],
    changed_domain: str | None,
) -> None:
    if tissue not in ("layers", "tumour"):
        raise InputError(f"The tissue is 'layers' or 'tumour', not {tissue!r}.")
    if not sections or min(n_broad, n_genes, *(section.n_spots for section in sections)) < 1:
        raise InputError("A simulation needs at least one section, broad domain, spot and gene.")
    for section in sections:
        if section.platform not in PLATFORMS:
            raise InputError(f"The platform is 'spots' or 'cells', not {section.platform!r}.")
        if unknown := {*section.missing, changed_domain} - {*names, None}:
            raise InputError(f"There is no domain {unknown.pop()!r}; the domains are {names}.")
        if set(section.missing) == set(names):
            raise InputError("A section cannot miss every domain.")
