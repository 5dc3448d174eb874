"""Read a table that is known by its header, from Parquet or text."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from parcella.core.errors import InputError
from parcella.io.files import ends_in, is_table, open_utf8, reading, seekable
from parcella.io.tables import text
from parcella.io.tables.columns import Columns

#: The Single Cell Portal has the columns' types in a second row of the header.
PORTAL_TYPES = {"type", "numeric"}, {"type", "group"}, {"type", "numeric", "group"}


def read_columns(path: Path, is_header: Callable[[set[str]], bool], expected: str) -> Columns:
    """Read a table whose header `is_header` knows; `expected` describes it for the error."""
    if (table := _read(path, is_header, whole=True)) is None:
        raise InputError(f"{path}: there is no header with {expected}.")
    return table


def peek(path: Path, is_header: Callable[[set[str]], bool]) -> Columns | None:
    """The first rows, if this is a table whose header `is_header` knows."""
    return _read(path, is_header, whole=False) if is_table(path) else None


def _read(path: Path, is_header: Callable[[set[str]], bool], *, whole: bool) -> Columns | None:
    if not ends_in(path, ".parquet"):
        layout = text.find_header(path, is_header)
        return read_rows(layout, whole=whole) if layout else None
    from pyarrow import parquet

    with reading(path), parquet.ParquetFile(seekable(path)) as file:
        if not is_header(set(map(text.key, file.schema_arrow.names))):
            return None
        batches = [] if whole else islice(file.iter_batches(text.HEADER_LINES), 1)
        table = file.read() if whole else pa.Table.from_batches(batches, file.schema_arrow)
    return Columns(path, {name: table[name].combine_chunks() for name in table.column_names})


def read_rows(layout: text.Layout, *, whole: bool = True) -> Columns:
    """Every column as text, so that long ids keep their digits."""
    path, separator, lines = layout.path, layout.separator, text.first_lines(layout.path)
    body = [line for line in lines[layout.skipped :] if line.strip()]
    if not body:
        raise InputError(f"{path}: there are no rows under the header.")
    if set(text.cells(body[0].lower(), separator)) - {""} in PORTAL_TYPES:
        layout = replace(layout, skipped=lines.index(body.pop(0), layout.skipped) + 1)
    if all(len(text.cells(line, separator)) == len(layout.header) + 1 for line in body):
        unnamed_last = all(line.rstrip("\n ").endswith(separator) for line in body)
        # R gives its row names no heading.
        header = [*layout.header, ""] if unnamed_last else ["", *layout.header]
        layout = replace(layout, header=header)
    names = [f"{position}" for position in range(len(layout.header))]
    block = max(1 << 20, 200 * len(lines[-1]))  # a block must hold many whole rows
    head = pa.BufferReader("".join(lines).encode())
    with reading(path), open_utf8(path) if whole else head as stream:
        table = pa.csv.read_csv(
            stream,
            pa.csv.ReadOptions(skip_rows=layout.skipped, column_names=names, block_size=block),
            pa.csv.ParseOptions(delimiter=separator, invalid_row_handler=_skip_if_blank),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    columns = [pc.utf8_trim_whitespace(column).combine_chunks() for column in table.columns]
    filled = [pc.not_equal(column, "") for column in columns]
    rows = reduce(pc.or_, filled).to_numpy(zero_copy_only=False)
    for last in np.flatnonzero(rows)[-1:]:
        rows[last] = not text.TOTAL.fullmatch(columns[0][int(last)].as_py())
    named: dict[str, pa.Array] = {}
    for name, column, used in zip(layout.header, columns, filled, strict=True):
        if name and name in named:
            raise InputError(f"{path}: the column {name!r} is there twice.")
        if name or pc.any(used).as_py():
            named.setdefault(name, column.filter(rows))
    return Columns(path, named, separator)


def _skip_if_blank(row: pa.csv.InvalidRow) -> str:
    return "error" if row.text.strip(text.SEPARATORS) else "skip"
