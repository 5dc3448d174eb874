"""The reported domains, and the other numbers of domains that the page can switch to."""

from dataclasses import dataclass

import numpy as np

from parcella.adapters.palette import stored_colours
from parcella.adapters.stored import Stored
from parcella.biology.groups import cross_table
from parcella.core.arrays import Ints
from parcella.core.colours import domain_colours
from parcella.pl.measures import confidence
from parcella.pl.scenes import domain_title


@dataclass(frozen=True)
class Domain:
    name: str
    colour: str
    size: int
    share: float
    confidence: float | None = None
    parent: str | None = None  # the reported domain that holds most of it
    within: float | None = None  # how much of it that is

    @property
    def title(self) -> str:
        return domain_title(self.name)


@dataclass(frozen=True)
class Level:
    codes: Ints  # from 1; 0 is unlabelled
    domains: list[Domain]

    @property
    def unlabelled(self) -> int:
        return len(self.codes) - sum(domain.size for domain in self.domains)


def labellings(stored: Stored) -> list[Level]:
    """The reported labelling, then the alternatives."""
    codes = stored.labels.codes.astype(np.intp) + 1
    sizes, certainty = np.bincount(codes)[1:], confidence(stored)
    means = [None] * len(sizes) if certainty is None else np.bincount(codes, certainty)[1:] / sizes
    columns = stored.labels.categories, stored_colours(stored), sizes, sizes / sizes.sum(), means
    main = Level(codes, [Domain(*values) for values in zip(*columns, strict=True)])
    others = stored.adata.obsm.get(stored.keys.alternatives, {})
    return [main, *(_alternative(stored, main, others[name].to_numpy()) for name in others)]


def _alternative(stored: Stored, main: Level, labels: Ints) -> Level:
    """Each reported domain lends its colour to its best match, so that the map changes little."""
    present = np.flatnonzero(np.bincount(labels)[1:]) + 1
    codes = np.searchsorted(present, labels, side="right")
    overlaps = cross_table(codes, main.codes, (len(present) + 1, len(main.domains) + 1))[1:]
    sizes, overlaps = overlaps.sum(axis=1), overlaps[:, 1:]
    heirs = overlaps.argmax(axis=0)
    lent = {int(heirs[i]): main.domains[i].colour for i in overlaps.max(axis=0).argsort()}
    colours = domain_colours(stored.coordinates, codes - 1, stored.sections.codes, keep=lent)
    domains = [
        Domain(
            str(name),
            colour,
            int(size),
            size / sizes.sum(),
            parent=main.domains[overlap.argmax()].name,
            within=overlap.max() / size,
        )
        for name, colour, size, overlap in zip(present, colours, sizes, overlaps, strict=True)
    ]
    return Level(codes, domains)
