"""An Excel workbook as text, so that every reader of tables takes one."""

import csv
import io
import warnings
from contextlib import closing
from datetime import datetime
from functools import lru_cache
from typing import Any

#: For a missing part, a bad value, broken XML and a part that cannot be unpacked.
COMPLAINTS = KeyError, ValueError, SyntaxError, RuntimeError


@lru_cache(maxsize=2)  # a table is opened several times while its layout is recognised
def as_text(content: bytes) -> bytes:
    """The first sheet that is shown and not empty, with tabs between its cells."""
    from openpyxl import load_workbook

    rows: list[tuple[Any, ...]] = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # on styles that it does not keep
        with closing(load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                if sheet.sheet_state == "visible" and not any(map(any, rows)):
                    sheet.reset_dimensions()  # some programs state them wrongly
                    rows = list(sheet.values)
    width, lines = max(map(len, rows), default=0), io.StringIO()
    csv.writer(lines, delimiter="\t", lineterminator="\n").writerows(
        [*map(_as_shown, row), *[""] * (width - len(row))] for row in rows
    )
    return lines.getvalue().encode()


def _as_shown(cell: object) -> str:
    if isinstance(cell, datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else " ".join(str(cell).splitlines())
