"""The files that a call of `read` means, and the names of their sections."""

from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from parcella.core.errors import InputError
from parcella.io.layouts import Found
from parcella.io.recognition import as_pair
from parcella.io.section_files import folder_name
from parcella.io.tables.sample_sheet import InputFile, is_sheet, read_sample_sheet

Location = str | PathLike[str]


def sources_of(given: Location | Sequence[Location] | Mapping[str, Location]) -> list[InputFile]:
    if isinstance(given, Mapping):
        return [InputFile(Path(path), str(name)) for name, path in given.items()]
    paths = [Path(given)] if isinstance(given, str | PathLike) else list(map(Path, given))
    if not paths:
        raise InputError("There is nothing to read: the list of paths is empty.")
    if len(paths) == 2 and (pair := as_pair(*paths)):
        return [InputFile(pair[0], coordinates=pair[1])]
    return [s for p in paths for s in (read_sample_sheet(p) if is_sheet(p) else [InputFile(p)])]


def section_names(found: list[tuple[InputFile, Found]]) -> list[str]:
    """The user's names, else the files', with their folder's where those repeat."""
    uses = Counter(section.name for _, section in found)
    held = Counter((source.name, source.path) for source, _ in found)
    names = []
    for source, section in found:
        if source.name:
            several = held[source.name, source.path] > 1
            names.append(f"{source.name}_{section.name}" if several else source.name)
        else:
            folder = f"{folder_name(section.path.parent)}_" if uses[section.name] > 1 else ""
            names.append(folder + section.name)
    names = [name.replace("/", "_") for name in names]  # HDF5 takes a slash for a group
    uses = Counter(names)
    for name, (_, section) in zip(names, found, strict=True):
        if uses[name] > 1:
            raise InputError(
                f"{section.path}: two sections are named {name!r}. Give each once, under a name "
                "of its own."
            )
    return names
