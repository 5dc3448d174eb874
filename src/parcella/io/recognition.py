"""Recognise what a path holds, and hand it to its reader."""

from pathlib import Path

from parcella.core.errors import InputError
from parcella.io.files import reading
from parcella.io.folders import among_its_files, from_tables, in_folder
from parcella.io.layouts import Found as Found
from parcella.io.layouts import Options as Options
from parcella.io.layouts import whole_section
from parcella.io.platforms import gem
from parcella.io.tables import pairing
from parcella.io.tables.coordinates import holds_coordinates
from parcella.io.tables.marker_columns import holds_markers
from parcella.io.tables.sample_sheet import is_sheet
from parcella.io.tables.two_tables import may_hold_counts


def recognise(path: Path, coordinates: Path | None, options: Options) -> list[Found]:
    """The sections at a path: one, or all that lie in a folder."""
    with reading(path):
        path.stat()
        if coordinates is not None:
            return _with_coordinates(path, coordinates)
        if found := whole_section(path, options):
            return [found]
        if not path.is_dir():
            return [among_its_files(path)]
        if sections := in_folder(path, options):
            return sections
    raise InputError(f"{path}: there are no counts here in a layout that Parcella reads.")


def as_pair(first: Path, second: Path) -> tuple[Path, Path] | None:
    """Two tables or two folders as counts and their coordinates, if that is what they are."""
    return next((pair for pair in [(first, second), (second, first)] if _is_pair(*pair)), None)


def _is_pair(counts: Path, positions: Path) -> bool:
    if counts.is_dir() and positions.is_dir():
        return pairing.holds_only_positions(positions) and pairing.holds_only_counts(counts)
    if not all(may_hold_counts(path) and not is_sheet(path) for path in (counts, positions)):
        return False
    if gem.is_gem(positions) or not holds_coordinates(positions):
        return False
    # Two tables that both have coordinates and markers are two sections.
    return (
        counts.samefile(positions) or not holds_coordinates(counts) or not holds_markers(positions)
    )


def _with_coordinates(path: Path, coordinates: Path) -> list[Found]:
    with reading(coordinates):
        coordinates.stat()
    if path.is_dir() or coordinates.is_dir():
        return from_tables(pairing.between(path, [coordinates]), path)
    if not may_hold_counts(path):
        raise InputError(f"{path}: only a table or matrix of counts takes coordinates.")
    return [among_its_files(path, coordinates)]
