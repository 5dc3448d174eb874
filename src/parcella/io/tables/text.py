"""Delimited text as people save it: any separator, title rows, empty rows, decimal commas."""

import csv
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.io.files import open_text, reading

SEPARATORS = "\t;,| "
HEADER_LINES = 50
HEADER_END = 4000
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?$"
#: The name of the row that a spreadsheet sums its columns in.
TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How a table is written. Its rows start after `skipped` lines."""

    path: Path
    separator: str
    header: list[str]
    skipped: int


def key(name: str) -> str:
    """A column's name without its case, punctuation or unit: "Center_X (µm)" is "centerx"."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", name.lower())


def cells(line: str, separator: str) -> list[str]:
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell longer than any name: the line has another separator
        row = [line]
    return [cell.strip() for cell in row]


def first_lines(path: Path) -> list[str]:
    with reading(path), open_text(path) as file:
        lines = list(islice(file, HEADER_LINES))
    if not any(line.strip() for line in lines):
        raise InputError(f"{path}: the file is empty.")
    return lines


def find_header(path: Path, is_header: Callable[[set[str]], bool]) -> Layout | None:
    """The layout that makes one of the first lines a header, judged by its columns' keys."""
    for number, line in enumerate(first_lines(path), start=1):
        for separator in [mark for mark in SEPARATORS if mark in line] or SEPARATORS[:1]:
            # The columns that a table is known by lie near an end; its header may be vast.
            header = cells(_ends(line, separator), separator)
            is_prose = separator == " " and any(other in line for other in SEPARATORS[:-1])
            if not is_prose and is_header(set(map(key, set(header)))):
                return Layout(path, separator, cells(line, separator), number)
    return None


def _ends(line: str, separator: str) -> str:
    if len(line) <= 2 * HEADER_END:
        return line
    return separator.join(
        line[:HEADER_END].split(separator)[:-1] + line[-HEADER_END:].split(separator)[1:]
    )


def read_sheet(
    path: str | Path, required: Collection[str], optional: Collection[str] = ()
) -> pd.DataFrame:
    """A small table as text, indexed by line number. Known columns get the spelling given."""
    path = Path(path)
    layout = find_header(path, lambda keys: keys >= set(map(key, required)))
    if layout is None:
        raise InputError(f"{path}: there is no header with the columns {', '.join(required)}.")
    known = {key(name): name for name in (*required, *optional)}
    names = [known.get(key(name), name) for name in layout.header]
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise InputError(f"{path}: the column {min(repeated)!r} is there twice.")
    rows = {}
    with reading(path), open_text(path) as file:
        lines = islice(file, layout.skipped, None)
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
        for row in reader:
            number, row = layout.skipped + reader.line_num, [cell.strip() for cell in row]
            if any(row[len(names) :]):
                raise InputError(f"{path}: line {number} has more cells than the header.")
            if any(row):
                rows[number] = (row + [""] * len(names))[: len(names)]
    table = pd.DataFrame(list(rows.values()), index=list(rows), columns=names)
    return table[[name for name in names if name]]


def numbers(text: pa.Array, separator: str, where: Callable[[int], str]) -> Floats:
    """Finite numbers from cells, with a point or a comma. `where(i)` names the place of cell i."""
    text = pc.utf8_trim(text, ' "')
    if separator == ";":
        _refuse_grouping(text, ".", where)
    with suppress(pa.ArrowInvalid):
        values = text.cast(pa.float64()).to_numpy()
        if np.isfinite(values).all():
            return values
    _refuse_grouping(text, ",", where)
    with_points = pc.replace_substring(text, ",", ".")
    if (bad := pc.index(pc.match_substring_regex(with_points, NUMBER), False).as_py()) >= 0:
        raise InputError(f"{where(bad)} holds {text[bad].as_py()!r}, not a finite number.")
    return with_points.cast(pa.float64()).to_numpy()


def _refuse_grouping(text: pa.Array, mark: str, where: Callable[[int], str]) -> None:
    """1,234 is a decimal only if another cell shows that the mark is not between thousands."""
    marked = pc.indices_nonzero(pc.match_substring(text, mark))
    grouped = pc.match_substring_regex(text.take(marked), rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")
    if pc.all(grouped).as_py():
        first = marked[0].as_py()
        raise InputError(
            f"{where(first)} holds {text[first].as_py()!r}, where {mark!r} may mark decimals or "
            "thousands. Save the table with commas between cells and points for decimals."
        )
