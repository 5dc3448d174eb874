"""Files that appear whole or not at all, and CSV that a spreadsheet cannot run."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from parcella.core.errors import InputError

FORMULA_START = r"^(\s*[=+\-@])"


@contextmanager
def whole_file(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only if the block ends without an error.

    Parameters
    ----------
    path
        The file to write. Its folder is made if it does not exist.

    Returns
    -------
    A context manager that gives a temporary path of the same name, in a hidden folder beside it.

    Examples
    --------
    >>> with whole_file("result.h5ad") as draft:
    ...     adata.write_h5ad(draft)
    """
    path = Path(path)
    with writing_to(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".parcella-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            draft.replace(path)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Turn the system's refusal to write into a one-line error that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write there ({error.strerror or error}).") from error


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write the columns of a table, without its index, as UTF-8 CSV.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Numbers do not.

    Parameters
    ----------
    table
        Any table, such as one of markers. To keep its index, pass `table.reset_index()`.
    path
        The file to write. It appears whole or not at all.

    Returns
    -------
    Nothing.

    Examples
    --------
    >>> parcella.io.write_csv(parcella.markers(adata), "markers.csv")
    """
    header = _inert(pa.array([str(name) for name in table], pa.string())).to_pylist()
    columns = [_column(values) for _, values in table.items()]
    # Arrow is ten times faster than pandas here, but quotes either all text or none.
    quoted = any(
        pc.any(pc.match_substring_regex(column, '[",\r\n]')).as_py()
        for column in columns
        if column.type == pa.string()
    )
    options = pa.csv.WriteOptions(
        include_header=False, quoting_style="needed" if quoted else "none"
    )
    with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(header)
        file.flush()
        pa.csv.write_csv(pa.table(columns, names=header), file.buffer, options)


def _column(values: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(values):
        return pa.array(values, from_pandas=True)
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        return _column(values.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    return _inert(pa.array(values.astype("string[pyarrow]")).cast(pa.string()))


def _inert(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, FORMULA_START, r"'\1")
