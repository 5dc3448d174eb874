"""A table with named columns and a row for each spot."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy import sparse

from parcella.core.arrays import Floats, Mask
from parcella.core.errors import InputError
from parcella.io.tables import text

SHORTEST_RUN = 10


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

    def is_grouping(self, name: str) -> bool:
        """Whether the rows are sorted into long runs by it, as when tables were stacked."""
        runs = pc.run_end_encode(self.text(name))
        lengths = np.diff(runs.run_ends, prepend=0)
        return len(lengths) > 1 and lengths.min() >= SHORTEST_RUN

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

    def rows(self, kept: Mask) -> Columns:
        return replace(self, columns={n: c.filter(kept) for n, c in self.columns.items()})

    def without(self, *names: str) -> Columns:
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


def _is_filled(column: pa.Array) -> pa.Array:
    return pc.invert(pc.is_in(column.fill_null(""), pa.array(["", "NA", "NaN", "nan"])))
