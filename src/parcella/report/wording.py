"""Numbers and column names as a reader sees them."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from parcella.adapters.entries import section_entries
from parcella.adapters.stored import Stored
from parcella.pl.measures import QUALITY

CORRECTED = "with Benjamini–Hochberg correction"
MOST_SENTENCES = 50
CELL_PLATFORMS = (
    "xenium",
    "merscope",
    "cosmx",
    "proseg",
    "baysor",
    "cell table",
    "simulated cells",
)
HEADINGS = QUALITY | {
    "n_spots": "Spots",
    "n_domains": "Domains",
    "ari": "Adjusted Rand index",
    "nmi": "Normalised mutual information",
    "ami": "Adjusted mutual information",
    "fowlkes_mallows": "Fowlkes–Mallows",
    "v_measure": "V-measure",
    "ccms": "CCMS",
    "davies_bouldin": "Davies–Bouldin",
    "ilisi": "iLISI",
    "clisi": "cLISI",
}


def noun(stored: Stored) -> str:
    """What a row of the data is: "cell" where every section's platform says so, else "spot"."""
    entries = section_entries(stored.adata, stored.sections.categories).values()
    return "cell" if all(_of_cells(entry["metadata"]) for entry in entries) else "spot"


def _of_cells(metadata: Mapping[str, Any]) -> bool:
    platform, bin_size = (str(metadata.get(name)).lower() for name in ("platform", "bin_size"))
    return platform in CELL_PLATFORMS or bin_size == "cells"


def abridged(sentences: Iterable[str], source: str) -> list[str]:
    """Each sentence once. There may be one for every section, so of many the middle is left out."""
    kept, half = list(dict.fromkeys(map(str, sentences))), MOST_SENTENCES // 2
    if (excess := len(kept) - MOST_SENTENCES) > 1:
        kept[half:-half] = [f"{excess:,} more such sentences are in {source}."]
    return kept


def heading(column: str) -> str:
    return HEADINGS.get(column, column.replace("_", " ").capitalize())


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def p_value(p: float) -> str:
    if math.isnan(p):
        return "–"
    if p < 1e-99:
        return "<1e-99"
    return f"{p:.2g}" if p >= 0.001 else f"{p:.0e}".replace("e-0", "e-")


def number(value: float) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.2f}"


FILTERS: dict[str, Callable[[Any], str]] = {
    "count": "{:,.0f}".format,
    "heading": heading,
    "number": number,
    "p_value": p_value,
    "percent": percent,
}
