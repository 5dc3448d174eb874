"""When the domains are found again, the edits that keep the user's names and colours in place."""

from collections.abc import Collection, Iterator

import numpy as np

from parcella.adapters.palette import stored_colours
from parcella.adapters.stored import Stored
from parcella.core.colours import domain_colours
from parcella.core.lineage import Division
from parcella.explorer.work import Edit
from parcella.pl.scenes import domain_title


def given_names(stored: Stored) -> list[str]:
    """Those that are not numbers, which mean nothing once the domains are found again."""
    return [name for name in stored.labels.categories if domain_title(name) == name]


def name_edits(before: Stored, after: Stored, guided: Collection[str]) -> Iterator[Edit]:
    """A name goes to the new domains that lie mostly in its old one, if they hold most of that.

    Domains that the guide names keep their names.
    """
    old, new, given = _division(before), _division(after), given_names(before)
    is_free = ~np.isin(new.names, [*guided, *given])
    for name, size, shared in zip(old.names, old.sizes, old.overlaps(new.codes), strict=True):
        inside = np.flatnonzero(is_free & (2 * shared > new.sizes))
        if name in given and name not in new.names and 2 * shared[inside].sum() > size:
            heirs = [new.names[code] for code in inside]
            yield "rename", heirs[0], name
            yield from (("merge", heir, name) for heir in heirs[1:])


def colour_edits(before: Stored, after: Stored) -> Iterator[Edit]:
    """A colour goes to the domain of the same name, or else to the one that overlaps most."""
    old, new = _division(before), _division(after)
    claims = old.overlaps(new.codes)
    for name in set(given_names(before)) & set(new.names):
        claims[old.names.index(name), new.names.index(name)] = len(old.codes) + 1
    kept = {}
    while claims.any():
        lender, heir = np.unravel_index(claims.argmax(), claims.shape)
        kept[int(heir)] = old.colours[lender]
        claims[lender], claims[:, heir] = 0, 0
    colours = domain_colours(after.coordinates, new.codes, after.sections.codes, keep=kept)
    for name, colour, own in zip(new.names, colours, new.colours, strict=True):
        if colour != own:
            yield "colour", name, colour


def successors(before: Stored, after: Stored) -> dict[str, str]:
    """For each domain before, the one that now holds most of it."""
    old, new = _division(before), _division(after)
    heirs = old.overlaps(new.codes).argmax(axis=1)
    return {name: new.names[heir] for name, heir in zip(old.names, heirs, strict=True)}


def _division(stored: Stored) -> Division:
    return Division(stored.labels, stored_colours(stored))
