"""Open input files, and name the file in whatever goes wrong with it."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from parcella.core.errors import InputError

TABLE_SUFFIX = r"\.(csv|tsv|txt|tab|parquet)"


def plain_name(name: str) -> str:
    """A file name in lower case and without `.gz`."""
    return name.lower().removesuffix(".gz")


def ends_in(path: Path, *suffixes: str) -> bool:
    return plain_name(path.name).endswith(suffixes)


def is_table(path: Path) -> bool:
    return re.search(TABLE_SUFFIX + "$", plain_name(path.name)) is not None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a library's complaint about a file into a one-line error that names it."""
    try:
        if path.is_file() and path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty.")
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{path}: it is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except (FileNotFoundError, PermissionError) as error:
        cause = "permission is denied" if isinstance(error, PermissionError) else "no such file"
        raise InputError(f"{path}: {cause}.") from error
    except MemoryError as error:
        raise InputError(f"{path}: it does not fit in memory.") from error
    except Exception as error:  # each format's library has errors of its own
        detail = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path}: it is truncated, damaged or in another format ({detail})."
        ) from error


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put a file's name before the errors of code that sees only its contents."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def open_bytes(path: Path) -> pa.NativeFile:
    """A stream of the file's bytes, unpacked if its name ends in `.gz`."""
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None, 1 << 20)


def open_text(path: Path) -> TextIO:
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig")


def seekable(path: Path) -> Path | io.BytesIO:
    """For formats that need random access, which GEO gzips all the same."""
    if path.suffix.lower() != ".gz":
        return path
    with open_bytes(path) as stream:
        return io.BytesIO(stream.read())


def read_json(path: Path) -> dict[str, Any]:
    with reading(path), open_text(path) as file:
        return dict(json.load(file))
