"""A table with named columns and a row for each spot, from Parquet or text."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy import sparse

from parcella.core.arrays import Floats, Mask
from parcella.core.errors import InputError
from parcella.io.files import ends_in, is_table, open_utf8, reading, seekable
from parcella.io.tables import text

#: The Single Cell Portal has the columns' types in a second row of the header.
PORTAL_TYPES = {"type", "numeric"}, {"type", "group"}, {"type", "numeric", "group"}


@dataclass(frozen=True)
class Columns:
    """Columns are asked for by any spelling of their name; see `text.key`."""

    path: Path
    columns: dict[str, pa.Array]
    separator: str = ","

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def name(self, *spellings: str) -> str | None:
        """The file's name for the first of these columns that it has."""
        names = {text.key(name): name for name in reversed(self.columns)}
        return next((names[key] for key in map(text.key, spellings) if key in names), None)

    def text(self, name: str) -> pa.Array:
        return self._column(name).cast(pa.string())

    def is_numeric(self, name: str) -> bool:
        """Whether most of its first filled cells are numbers. A stray word is then an error."""
        column = self.columns[name]
        if column.type != pa.string():
            return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        first = pc.replace_substring(column.filter(_is_filled(column))[:100], ",", ".")
        return (pc.mean(pc.match_substring_regex(first, text.NUMBER)).as_py() or 0) > 0.5

    def matrix(self, names: list[str], *, gaps: bool = False) -> sparse.csc_array:
        """These columns side by side. With `gaps`, a cell without a value is NaN."""
        parts = []
        for name in names:
            column, filled = self.columns[name], np.True_
            if gaps and column.type == pa.string():
                filled = _is_filled(column).to_numpy(zero_copy_only=False)
                column = pc.if_else(filled, column, "0")
            values = np.where(filled, replace(self, columns={name: column}).numbers(name), np.nan)
            parts.append(sparse.csc_array(values.astype(np.float32)[:, None]))
        return sparse.hstack(parts, format="csc")

    def rows(self, kept: Mask) -> "Columns":
        return replace(self, columns={n: c.filter(kept) for n, c in self.columns.items()})

    def without(self, *names: str) -> "Columns":
        gone = set(names)
        return replace(self, columns={n: c for n, c in self.columns.items() if n not in gone})

    def numbers(self, name: str) -> Floats:
        column = self._column(name)

        def where(row: int) -> str:
            return f"{self.path}: column {name!r}, row {row + 1} of the data,"

        if column.type == pa.string():
            return text.numbers(column.fill_null(""), self.separator, where)
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    def others(self, *used: str) -> pd.DataFrame:
        """The remaining named columns, as numbers or categories."""
        keys = {"", *map(text.key, used)}
        names = [name for name in self.columns if text.key(name) not in keys]
        # HDF5 takes a slash in a name for a group.
        return pd.DataFrame({name.replace("/", "_"): self._typed(name) for name in names})

    def _column(self, name: str) -> pa.Array:
        if (found := name if name in self.columns else self.name(name)) is None:
            raise InputError(f"{self.path}: there is no column {name!r}.")
        return self.columns[found]

    def _typed(self, name: str) -> np.ndarray | pd.Series:
        column = self.columns[name]
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return column.to_numpy(zero_copy_only=False)
        column = self.text(name)
        column = pc.if_else(pc.is_in(column, pa.array(["", "NA"])), None, column)
        for kind in pa.int64(), pa.float64():
            with suppress(pa.ArrowInvalid):
                column[:100].cast(kind)  # failing on a whole column of words is slow
                return column.cast(kind).to_numpy(zero_copy_only=False)
        return column.dictionary_encode().to_pandas()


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
    rows = reduce(pc.or_, filled)
    named: dict[str, pa.Array] = {}
    for name, column, used in zip(layout.header, columns, filled, strict=True):
        if name and name in named:
            raise InputError(f"{path}: the column {name!r} is there twice.")
        if name or pc.any(used).as_py():
            named.setdefault(name, column.filter(rows))
    return Columns(path, named, separator)


def _is_filled(column: pa.Array) -> pa.Array:
    return pc.invert(pc.is_in(column.fill_null(""), pa.array(["", "NA", "NaN", "nan"])))


def _skip_if_blank(row: "pa.csv.InvalidRow") -> str:
    return "error" if row.text.strip(text.SEPARATORS) else "skip"
