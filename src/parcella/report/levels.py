"""The reported domains, and the other levels that the page can switch to."""

from dataclasses import dataclass

import numpy as np

from parcella.adapters.stored import Stored
from parcella.adapters.stored_levels import all_levels
from parcella.core.arrays import Floats, Ints
from parcella.core.lineage import Division
from parcella.pl.measures import confidence
from parcella.pl.scenes import domain_title
from parcella.report.wording import percent


@dataclass(frozen=True)
class Domain:
    name: str
    colour: str
    size: int
    share: float
    confidence: float | None
    #: How it lies to the reported domains.
    relation: str

    @property
    def title(self) -> str:
        return domain_title(self.name)


@dataclass(frozen=True)
class Level:
    key: str
    reported: bool
    division: Division
    domains: list[Domain]
    #: Of each spot, if the level has it.
    confidence: Floats | None

    @property
    def unlabelled(self) -> int:
        return len(self.division.codes) - sum(domain.size for domain in self.domains)


def labellings(stored: Stored) -> list[Level]:
    """From coarse to fine."""
    divisions = all_levels(stored)
    return [_level(stored, key, own, divisions[stored.key]) for key, own in divisions.items()]


def _level(stored: Stored, key: str, own: Division, reported: Division) -> Level:
    sizes = own.sizes
    certainty = confidence(Stored(stored.adata, key)) if key in stored.adata.obs else None
    means = (
        [None] * len(sizes)
        if certainty is None
        else np.bincount(own.codes + 1, certainty)[1:] / sizes
    )
    relations = [_relation(overlap, reported) for overlap in own.overlaps(reported.codes)]
    columns = own.names, own.colours, sizes, sizes / sizes.sum(), means, relations
    domains = [Domain(*values) for values in zip(*columns, strict=True)]
    return Level(key, key == stored.key, own, domains, certainty)


def _relation(overlap: Ints, reported: Division) -> str:
    met, most = np.flatnonzero(overlap), reported.names[overlap.argmax()]
    whole = np.array_equal(overlap[met], reported.sizes[met])
    if len(met) == 1:
        return f"{'The same as' if whole else 'Part of'} reported domain {most}"
    if whole:
        return f"Joins the reported domains {', '.join(reported.names[code] for code in met)}"
    return f"{percent(overlap.max() / overlap.sum())} in reported domain {most}"
