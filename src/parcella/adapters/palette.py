"""The domains' colours as an AnnData holds them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from parcella.adapters.stored import Stored
from parcella.core.colours import HEXADECIMAL, domain_colours
from parcella.core.errors import InputError

DOMAIN_KEY = "domain"


def stored_colours(stored: Stored, given: Mapping[str, str] | None = None) -> list[str]:
    """A "#rrggbb" for each of `stored.labels.categories`: the given, else the stored ones.

    A label without either has the colour of the domain of its name, if there is one.
    """
    labels = stored.labels
    by_name = _saved(stored) | dict(given or {})
    if not by_name.keys() >= set(labels.categories) and DOMAIN_KEY in stored.adata.obs:
        domains = _saved(Stored(stored.adata, DOMAIN_KEY))
        taken = set(map(_hexadecimal, by_name.values()))
        by_name = {n: c for n, c in domains.items() if _hexadecimal(c) not in taken} | by_name
    kept = {
        code: _hexadecimal(by_name[name])
        for code, name in enumerate(labels.categories)
        if name in by_name
    }
    if len(kept) == len(labels.categories):
        return list(kept.values())
    return domain_colours(stored.coordinates, labels.codes, stored.sections.codes, keep=kept)


def _saved(stored: Stored) -> dict[str, Any]:
    """A dict of colours may name any of the domains. A list too short for them is another's."""
    saved = stored.adata.uns.get(stored.keys.colours)
    categories = pd.Categorical(stored.adata.obs[stored.key]).categories
    if isinstance(saved, Mapping):
        return {str(name): colour for name, colour in saved.items()}
    if not pd.api.types.is_list_like(saved) or len(saved) < len(categories):
        return {}
    return dict(zip(map(str, categories), saved, strict=False))


def _hexadecimal(colour: Any) -> str:
    if HEXADECIMAL.fullmatch(str(colour)):
        return str(colour)
    from matplotlib.colors import is_color_like, to_hex

    if not is_color_like(colour):
        raise InputError(f"The domain colours in uns hold {str(colour)!r}, which is not a colour.")
    return to_hex(colour)
