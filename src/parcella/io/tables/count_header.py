"""How a table of counts is written, judged by its first lines."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parcella.core.errors import InputError
from parcella.io.tables import text

QUOTED_SEPARATOR = "\x1f"
NO_VALUE = r"^(n/?a|nan|null|none|true|false|-?inf|#.*)$"


def find_layout(path: Path) -> text.Layout:
    """The header is the first line that is about as wide as the widest."""
    lines = text.first_lines(path)
    uses = {mark: sum(line.count(mark) for line in lines[1:]) for mark in text.SEPARATORS[:-1]}
    separator = max(uses, key=uses.__getitem__)
    if uses[separator] < sum(bool(line.strip()) for line in lines) / 2:
        separator = " "
    lines = [protect_quoted(line.rstrip(separator + " \n"), separator) for line in lines]
    widths = [line.count(separator) for line in lines]
    top = next(number for number, width in enumerate(widths) if 2 * width >= max(widths))
    header = [n.replace(QUOTED_SEPARATOR, separator) for n in text.cells(lines[top], separator)]
    if len(set(header)) < len(header) and all(re.match(text.NUMBER, n) for n in header[1:]):
        raise InputError(f"{path}: there is no header that names the columns.")
    layout = text.Layout(path, separator, header, top + 1)
    # R gives its row names no heading.
    unnamed_first = {width for width in widths[top + 1 :] if width} == {len(header)}
    return replace(layout, header=["", *header]) if unnamed_first else layout


def columns_of_words(layout: text.Layout) -> list[int]:
    """Remarks, or a second name for each gene: columns with a word in all of the first rows."""
    columns = np.arange(len(layout.header))
    lines = text.first_lines(layout.path)[layout.skipped :]
    lines = [line for line in lines if line.strip(text.SEPARATORS + "\n")]
    for line in lines:
        row = pa.array(protect_quoted(line, layout.separator).split(layout.separator))
        cells = pc.utf8_trim(row.take(columns := columns[columns < len(row)]), ' "\n')
        is_word = pc.match_substring_regex(cells, r"^\PL*\pL.*\pL|^\pL")
        is_word = pc.and_not(is_word, pc.match_substring_regex(cells, NO_VALUE, ignore_case=True))
        columns = columns[is_word.to_numpy(zero_copy_only=False)]
        if not columns.any():
            break
    return columns.tolist() if len(lines) > 1 else []


def protect_quoted(line: str, separator: str) -> str:
    pieces = line.split('"')
    pieces[1::2] = [piece.replace(separator, QUOTED_SEPARATOR) for piece in pieces[1::2]]
    return '"'.join(pieces)
