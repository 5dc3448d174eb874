"""Numbers and column names as a reader sees them."""

import math
import re
from collections.abc import Callable, Iterable

import pandas as pd

from parcella.pl.measures import QUALITY

CORRECTED = "with Benjamini–Hochberg correction"
MOST_SENTENCES = 50
SPOT = re.compile(r"(?<![\w'\"“-])spot(?=s?(?:[ ,.;:)]|'s|$))")
HEADINGS = QUALITY | {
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


def title_of(sections: pd.Index) -> str:
    return sections[0] if len(sections) == 1 else f"{len(sections)} sections"


def in_words_of(sentence: str, noun: str) -> str:
    """The library's sentences say "spot" of cells too."""
    return SPOT.sub(noun, sentence)


def design(table: pd.DataFrame) -> str:
    """The columns that a comparison of conditions was by, if its table still knows them."""
    condition, replicate = table.attrs.get("condition"), table.attrs.get("replicate")
    return f" (conditions from “{condition}”, replicates from “{replicate}”)" if condition else ""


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


FILTERS: dict[str, Callable[..., str]] = {
    "in_words_of": in_words_of,
    "count": "{:,.0f}".format,
    "heading": heading,
    "number": number,
    "p_value": p_value,
    "percent": percent,
}
