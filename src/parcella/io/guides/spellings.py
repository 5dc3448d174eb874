"""A guide's values as names of domains, each in one spelling."""

import re
import unicodedata
from collections.abc import Callable
from difflib import SequenceMatcher
from itertools import combinations

import numpy as np
import pandas as pd

from parcella.clustering.number import MOST_DOMAINS
from parcella.core.errors import InputError

#: What tools and people write where there is no label.
NO_LABEL = {"nan", "na", "n/a", "<na>", "none", "null", "-1", "-"}
NO_LABEL |= {"unassigned", "unclassified", "unlabeled", "unlabelled"}
#: Words as alike as "tumor" and "tumour".
ALIKE, SHORTEST_WORD = 0.9, 5


def as_text(value: object) -> str:
    """A column with gaps holds its whole numbers as floats."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(str(value).split()))


def domain_names(labels: pd.Categorical, warn: Callable[[str], None]) -> pd.Categorical:
    """Names that differ only in case and spacing become the commonest of them."""
    counts = np.bincount(labels.codes + 1, minlength=len(labels.categories) + 1)[1:]
    table = pd.DataFrame({"name": list(map(as_text, labels.categories)), "count": counts})
    table = table[(table["count"] > 0) & (table["name"] != "")]
    if (blank := table["name"].str.casefold().isin(NO_LABEL)).any():
        warn(f"The guide's {_listed(table['name'][blank])} was taken to mean no label.")
    table = table[~blank].assign(folded=lambda rest: rest["name"].map(_folded))
    if (n_names := table["folded"].nunique()) > MOST_DOMAINS:
        raise InputError(f"The guide has {n_names:,} names; the limit is {MOST_DOMAINS} domains.")
    codes, names = np.full(len(counts) + 1, -1, np.int16), []
    for code, (_, same) in enumerate(table.groupby("folded", sort=False)):
        codes[same.index] = code
        names.append(same["name"][same["count"].idxmax()])
        if same["name"].nunique() > 1:
            warn(f"The guide spells one name as {_listed(same['name'])}; {names[-1]!r} is used.")
    for pair in combinations(names, 2):
        if _nearly_same(*pair):
            warn(
                f"The guide's {_listed(pd.Series(pair))} are kept as two domains. If they are two "
                "spellings of one name, correct the guide."
            )
    return pd.Categorical.from_codes(codes[labels.codes], names)


def _folded(name: str) -> str:
    """Signs stay, as in "CD4-", and so does what parts two numbers, as in "1_1"."""
    name = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
    return re.sub(r"(?<=[^\W\d])[ _-]+(?=\w)|(?<=\d)[ _-]+(?=[^\W\d])", "", name)


def _nearly_same(one: str, other: str) -> bool:
    first, second = (re.findall(r"[^\W\d_]+|\d+|[^\w\s]", name.casefold()) for name in (one, other))
    if len(first) != len(second):
        return False
    return all(
        a == b or (len(a) >= SHORTEST_WORD and SequenceMatcher(None, a, b).ratio() >= ALIKE)
        for a, b in zip(first, second, strict=True)
    )


def _listed(names: pd.Series) -> str:
    return " and ".join(map(repr, names.unique()))
