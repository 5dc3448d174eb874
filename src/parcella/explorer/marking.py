"""How a stroke, an eraser, a mask and a number of domains change the marks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from parcella.adapters.stored import Stored
from parcella.core.arrays import Ints
from parcella.core.errors import InputError
from parcella.explorer.work import Marks
from parcella.io.guides.spellings import NO_LABEL, as_text


def as_curated(marks: Marks, stored: Stored) -> Marks:
    """With each stroke named as its domain is now, after renaming, merging and splitting."""
    names = pd.Series(stored.labels[marks.strokes.index], marks.strokes.index, object).dropna()
    unnamed = marks.n_domains - len(marks.names)
    marks = replace(marks, strokes=names)
    return replace(marks, n_domains=len(marks.names) + max(unnamed, 0))


def stroked(marks: Marks, rows: Ints, name: str) -> Marks:
    """A new name takes the place of a numbered domain, while there are any."""
    name = as_text(name)
    if not name or name.casefold() in NO_LABEL:
        raise InputError(f"A guide reads {name!r} as no label. Give the stroke another name.")
    if not len(rows := np.setdiff1d(rows, marks.masked)):
        raise InputError("These spots are masked.")
    others = marks.strokes.drop(rows, errors="ignore")
    strokes = pd.Series([*others, *[name] * len(rows)], np.append(others.index, rows), object)
    marks = replace(marks, strokes=strokes.sort_index())
    return replace(marks, n_domains=max(marks.n_domains, len(marks.names)))


def erased(marks: Marks, rows: Ints) -> Marks:
    if not marks.strokes.index.isin(rows).any():
        raise InputError("There is no stroke to erase.")
    return replace(marks, strokes=marks.strokes.drop(rows, errors="ignore"))


def masked(marks: Marks, rows: Ints) -> Marks:
    strokes = marks.strokes.drop(rows, errors="ignore")
    return replace(marks, strokes=strokes, masked=np.union1d(marks.masked, rows))


def unmasked(marks: Marks, rows: Ints) -> Marks:
    if not np.isin(rows, marks.masked).any():
        raise InputError("Nothing here is masked.")
    return replace(marks, masked=np.setdiff1d(marks.masked, rows))


def numbered(marks: Marks, number: str) -> Marks:
    if not marks.names:
        raise InputError("Draw a stroke first.")
    if not number.isdecimal():
        raise InputError(f"{number!r} is not a number of domains.")
    return replace(marks, n_domains=int(number))
