"""A dense table of counts in text, read block by block into a sparse matrix."""

from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from parcella.adapters.allowance import Allowance, allowance, allowing
from parcella.adapters.scratch import stacked
from parcella.core.arrays import Sparse
from parcella.core.errors import InputError
from parcella.io.files import open_text, reading
from parcella.io.limits import check_size
from parcella.io.tables import text
from parcella.io.tables.count_header import (
    QUOTED_SEPARATOR,
    columns_of_words,
    find_layout,
    protect_quoted,
)

BLOCK_CHARACTERS = 1 << 20
BLOCKS_AT_ONCE = 3


@dataclass(frozen=True)
class CountTable:
    """`labels` holds the columns of text by their key; `columns` names those of `values`."""

    values: Any
    labels: dict[str, pa.Array]
    columns: list[str]

    @property
    def rows(self) -> pa.Array:
        return next(iter(self.labels.values()))


def read_count_table(
    path: Path,
    label_keys: Collection[str] = (),
    *,
    named_rows: bool = True,
    may_stream: bool = False,
) -> CountTable:
    """With `named_rows` the first column names the rows, as do any with a key in `label_keys`.

    Only with `may_stream`, for rows that are known to be spots, can the values be a `Matrix`.
    """
    layout = find_layout(path)
    keys = list(map(text.key, layout.header)) if label_keys else []
    is_label = np.zeros(len(layout.header), dtype=bool)
    is_label[[i for i, key in enumerate(keys) if key in label_keys]] = True
    is_label[0] |= named_rows
    is_label[columns_of_words(layout)] = True
    texts: list[list[pa.Array]] = []

    def parsed() -> Iterator[Sparse]:
        parsing: deque[Future] = deque()
        with reading(path), ThreadPoolExecutor(BLOCKS_AT_ONCE) as pool:
            for lines in chain(_blocks(layout), [None] * BLOCKS_AT_ONCE):
                if lines:
                    parsing.append(pool.submit(_parse, lines, layout, is_label))
                if len(parsing) > (BLOCKS_AT_ONCE if lines else 0):
                    block, own = parsing.popleft().result()
                    texts.append(own)
                    yield block
        if not texts:
            raise InputError(f"{path}: there are no rows under the header.")

    with allowing(allowance() if may_stream else Allowance()):
        values = stacked(parsed())
    shape = sum(len(own[0]) for own in texts if own), int((~is_label).sum())
    check_size(path, max(shape), min(shape))
    labels = {
        text.key(layout.header[column]): pa.concat_arrays([own[i] for own in texts])
        for i, column in reversed(list(enumerate(np.flatnonzero(is_label))))
    }
    columns = [name for name, label in zip(layout.header, is_label, strict=True) if not label]
    return CountTable(values, dict(reversed(labels.items())), columns)


def _blocks(layout: text.Layout) -> Iterator[list[str]]:
    separator = layout.separator
    with open_text(layout.path) as file:
        list(islice(file, layout.skipped))
        while block := file.readlines(BLOCK_CHARACTERS):
            lines = [kept for line in block if (kept := line.rstrip(separator + " \n"))]
            if lines and text.TOTAL.fullmatch(lines[-1].partition(separator)[0].strip('"')):
                lines.pop()
            if lines:
                yield lines


def _cells(lines: list[str], layout: text.Layout) -> pa.Array:
    """Row after row. Only a row of the wrong width is searched for quoted separators."""
    separator, width = layout.separator, len(layout.header)
    rows = pc.split_pattern(pa.array(lines), separator)
    uneven = np.flatnonzero(rows.value_lengths().to_numpy() != width)
    for i in uneven:
        lines[i] = protect_quoted(lines[i], separator)
        if (found := lines[i].count(separator) + 1) != width:
            raise InputError(
                f"{layout.path}: the row {lines[i].split(separator)[0][:40]!r} has {found} "
                f"cells and the header has {width}. The file may be truncated."
            )
    return (pc.split_pattern(pa.array(lines), separator) if uneven.size else rows).flatten()


def _parse(
    lines: list[str], layout: text.Layout, is_label: np.ndarray
) -> tuple[Sparse, list[pa.Array]]:
    """Most cells are zero, and comparing their text costs far less than parsing it."""
    cells = _cells(lines, layout)
    width = len(is_label)

    def take(positions: np.ndarray) -> pa.Array:
        return pc.replace_substring(cells.take(positions), QUOTED_SEPARATOR, layout.separator)

    zero = "0.0" if "0.0" + layout.separator in lines[0] else "0"
    filled = pc.not_equal(cells, zero).to_numpy(zero_copy_only=False).reshape(-1, width)
    filled[:, is_label] = False
    positions = np.flatnonzero(filled)
    rows, columns = np.divmod(positions.astype(np.int32), np.int32(width))

    def where(i: int) -> str:
        row = cells[int(rows[i]) * width].as_py().strip('"')
        return f"{layout.path}: row {row!r}, column {layout.header[columns[i]]!r}"

    data = text.numbers(take(positions), layout.separator, where).astype(np.float32)
    indices = (np.cumsum(~is_label, dtype=np.int32) - 1)[columns]
    starts = np.searchsorted(rows, np.arange(len(lines) + 1)).astype(np.int32)
    values = sparse.csr_array((data, indices, starts), shape=(len(lines), (~is_label).sum()))
    values.eliminate_zeros()
    labels = [take(np.arange(first, len(cells), width)) for first in np.flatnonzero(is_label)]
    return values, [pc.utf8_trim(label, ' "\xa0') for label in labels]
