"""Open input files, and name the file in whatever goes wrong with it."""

import csv
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO
from zipfile import BadZipFile

import pyarrow as pa

from parcella.core.errors import InputError
from parcella.io.tables import workbook

TABLE_SUFFIX = r"\.(csv|tsv|txt|tab|parquet|xlsx)"
#: The errors that can only be about a file's bytes.
DAMAGE = OSError, EOFError, zlib.error, BadZipFile, csv.Error, json.JSONDecodeError, pa.ArrowInvalid
#: What h5py raises, besides OSError, for a damaged or missing part of a file.
HDF5_COMPLAINTS = KeyError, RuntimeError
ENCODING_SAMPLE_BYTES = 1 << 18


def plain_name(name: str) -> str:
    """A file name in lower case and without `.gz`."""
    return name.lower().removesuffix(".gz")


def ends_in(path: Path, *suffixes: str) -> bool:
    return plain_name(path.name).endswith(suffixes)


def is_table(path: Path) -> bool:
    return re.search(TABLE_SUFFIX + "$", plain_name(path.name)) is not None


def is_text_table(path: Path) -> bool:
    return is_table(path) and not ends_in(path, ".parquet")


@contextmanager
def reading(path: Path, *complaints: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into a one-line error that names it.

    Some libraries complain with a general error, such as `ValueError`, which a bug raises too.
    Name it in `complaints`, around the library's call alone. Any other error passes through.
    """
    try:
        if path.is_file() and path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty.")
        yield
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(f"{path}: its encoding is unknown. Save it as 'CSV UTF-8'.") from error
    except (FileNotFoundError, PermissionError) as error:
        cause = "permission is denied" if isinstance(error, PermissionError) else "no such file"
        raise InputError(f"{path}: {cause}.") from error
    except MemoryError as error:
        raise InputError(f"{path}: it does not fit in memory.") from error
    except DAMAGE + complaints as error:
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


def open_utf8(path: Path) -> pa.NativeFile:
    """A text file in UTF-8, however it was saved. A workbook comes as lines of tabbed cells."""
    if ends_in(path, ".xlsx"):
        with reading(path, *workbook.COMPLAINTS), open_bytes(path) as stream:
            return pa.BufferReader(workbook.as_text(stream.read()))
    from bs4.dammit import UnicodeDammit

    with io.BufferedReader(open_bytes(path)) as file:
        sample = file.read(ENCODING_SAMPLE_BYTES) + file.readline()
    sample += bytes(len(sample) % 2)  # a line of UTF-16 ends one byte after its newline
    encoding = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding
    return pa.transcoding_input_stream(open_bytes(path), encoding or "utf-8", "utf-8")


def open_text(path: Path) -> TextIO:
    return io.TextIOWrapper(open_utf8(path), encoding="utf-8-sig")


def seekable(path: Path) -> Path | io.BytesIO:
    """For formats that need random access, which GEO gzips all the same."""
    if path.suffix.lower() != ".gz":
        return path
    with open_bytes(path) as stream:
        return io.BytesIO(stream.read())


def read_json(path: Path) -> dict[str, Any]:
    with reading(path), open_text(path) as file:
        content = json.load(file)
    if not isinstance(content, dict):
        raise InputError(f"{path}: it is in another format: no JSON object.")
    return content
