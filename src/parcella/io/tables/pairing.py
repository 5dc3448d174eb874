"""Among many tables, find those of counts, and give each its table of coordinates."""

import re
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from pathlib import Path

from parcella.core.errors import InputError
from parcella.io.files import ends_in, is_table, is_text_table, plain_name
from parcella.io.platforms import tenx
from parcella.io.section_files import entries_of
from parcella.io.tables import st_arrays, text
from parcella.io.tables.column_names import has_axes
from parcella.io.tables.coordinates import holds_coordinates
from parcella.io.tables.headed import peek
from parcella.io.tables.marker_columns import holds_markers

COUNTS_NAME = re.compile(r"count|dge|expr|matri[xc]|stdata|intensit|\.mtx$", re.IGNORECASE)
POSITIONS_NAME = re.compile(r"spatial|position|coord|location|selection", re.IGNORECASE)
#: Tables with columns x and y, or of numbers alone, that are neither positions nor counts.
NEITHER_NAME = re.compile(r"umap|tsne|imagealignment", re.IGNORECASE)

#: A section's counts, and its coordinates unless the same file has them.
type Pair = tuple[Path, Path | None]


def positions_among(files: Iterable[Path]) -> list[Path]:
    tables = [file for file in _tables(files) if file.stat().st_size and holds_coordinates(file)]
    return _preferring(tables, lambda file: POSITIONS_NAME.search(file.name))


def counts_among(files: list[Path]) -> list[Path]:
    """Those that are named as counts, else those whose first rows are numbers."""
    if matrices := [file for file in files if ends_in(file, ".mtx")]:
        return matrices
    tables = [file for file in _tables(files) if not _has_axes(file)]
    named = [f for f in tables + list(filter(tenx.is_matrix, files)) if COUNTS_NAME.search(f.name)]
    counts = named or list(filter(_is_numbers, tables))
    return _preferring(counts, lambda file: not ends_in(file, ".txt", ".xlsx"))


def named_counts(files: list[Path]) -> list[Path]:
    return [file for file in counts_among(files) if COUNTS_NAME.search(file.name)]


def sections_among(files: list[Path]) -> list[Pair]:
    counts, positions = counts_among(files), positions_among(files)
    if counts and positions:
        return paired(counts, positions)
    placed = [file for file in counts if file.stat().st_size and st_arrays.may_name_a_grid(file)]
    cells = [file for file in _tables(files) if _has_axes(file) and holds_markers(file)]
    cells = _preferring(cells, lambda file: COUNTS_NAME.search(file.name))
    return [(file, None) for file in placed or cells]


def between(counts: Path, positions: list[Path]) -> list[Pair]:
    """The pairs that a folder of counts makes with folders of positions. Any may be a file."""
    tables = counts_among(_files_at(counts))
    placed = positions_among(file for each in positions for file in _files_at(each))
    if not tables:
        raise InputError(f"{counts}: there is no table or matrix of counts here.")
    if not placed:
        raise InputError(f"{positions[0]}: there is no table of coordinates here.")
    return paired(tables, placed)


def holds_only_counts(folder: Path) -> bool:
    files = _files_at(folder)
    return bool(counts_among(files)) and not positions_among(files)


def holds_only_positions(folder: Path) -> bool:
    """Tables that also have markers are sections, unless the folder's name says otherwise."""
    tables = positions_among(files := _files_at(folder))
    are_sections = all(map(holds_markers, tables)) and not POSITIONS_NAME.search(folder.name)
    return bool(tables) and not (are_sections or counts_among(files))


def paired(counts: list[Path], positions: list[Path]) -> list[Pair]:
    """By name: the coordinates' name has the words that set their counts' name apart."""
    shared = set.intersection(*(set(_words(file)) for file in counts))
    named = {file: _words(file) for file in positions}
    pairs: list[Pair] = []
    for file in counts:
        words, likeness = _words(file), {}
        own = set(words) - shared
        for other, theirs in named.items():
            if own.issubset(theirs):
                order = SequenceMatcher(None, words, theirs).ratio() if len(counts) > 1 else 0
                likeness[other] = len(set(words) & set(theirs)), order
        most = max(likeness.values(), default=None)
        best = [other for other in likeness if likeness[other] == most]
        if len(best) != 1 or best[0] in (taken for _, taken in pairs):
            raise InputError(
                f"{file}: it is unclear which of {[each.name for each in (best or positions)[:8]]} "
                "are its coordinates. Give the two paths, or a sample sheet."
            )
        pairs.append((file, best[0]))
    return pairs


def _files_at(path: Path) -> list[Path]:
    return [entry for entry in entries_of(path) if entry.is_file()] if path.is_dir() else [path]


def _words(file: Path) -> list[str]:
    return re.findall(r"[^\W_]+", plain_name(file.name).rpartition(".")[0])


def _tables(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if is_table(file) and not NEITHER_NAME.search(file.name)]


def _has_axes(file: Path) -> bool:
    return file.stat().st_size > 0 and peek(file, has_axes) is not None


def _is_numbers(file: Path) -> bool:
    """Whether the last of its first rows is a name and several numbers."""
    if not (is_text_table(file) and file.stat().st_size):
        return False
    last = [line for line in text.first_lines(file) if line.strip(text.SEPARATORS + "\n")][-1:]
    cells = re.split(r'[\t;,|\s"]+', "".join(last)[:2000].strip(text.SEPARATORS + '"\n'))[1:]
    numbers = [re.match(text.NUMBER, cell) for cell in cells]
    return len(numbers) > 1 and all(numbers[len(numbers) // 4 : max(2, len(numbers) - 1)])


def _preferring(files: list[Path], is_better: Callable[[Path], object]) -> list[Path]:
    return list(filter(is_better, files)) or files
