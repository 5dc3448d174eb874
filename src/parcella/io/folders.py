"""Find the sections in a folder: a vendor's files, tables, or a folder for each sample."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from parcella.core.errors import InputError
from parcella.io.files import ends_in, plain_name
from parcella.io.layouts import (
    PLATFORMS,
    R_SUFFIXES,
    STEREOSEQ_SUFFIXES,
    SUFFIXES,
    Found,
    Options,
    stem,
    whole_section,
)
from parcella.io.platforms import gem, stereoseq, visium_hd
from parcella.io.section_files import SectionFiles, entries_of, folder_name
from parcella.io.tables import pairing
from parcella.io.tables.two_tables import may_hold_counts, read_tables

log = logging.getLogger("parcella")

#: How many levels of folders are searched below the one that was given.
DEEPEST = 3


def in_folder(folder: Path, options: Options, depth: int = DEEPEST) -> list[Found]:
    for inner in "outs", "feature_expression":
        folder = folder / inner if (folder / inner).is_dir() else folder
    folder = visium_hd.choose_bins(folder, options.bin_size)
    everything = SectionFiles.of(folder)
    if folder.name.lower().endswith("matrix") and (matrix := everything.find(r"^matrix\.mtx")):
        return [among_its_files(matrix)]
    files = [folder / file for file in everything.files]
    own = SectionFiles(folder, tuple(file for file in everything.files if "/" not in file))
    return (
        _of_platform(everything)
        or _whole(_self_contained(files, options), options)
        or from_tables(pairing.sections_among(files), folder)
        # Counts without positions are an error, which their reader words.
        or _of_platform(own, placed=False)
        or (_in_subfolders(folder, options, depth - 1) if depth else [])
        or _whole([file for file in files if ends_in(file, *R_SUFFIXES)], options)
        or from_tables([(file, None) for file in pairing.named_counts(files)], folder)
    )


def _of_platform(everything: SectionFiles, *, placed: bool = True) -> list[Found]:
    """Without `placed`, also samples whose positions are missing, so that the error names them."""
    for platform in PLATFORMS:
        samples = everything.split(platform.counts)
        if samples and (
            any(map(platform.has_positions, samples)) or (platform.is_distinct and not placed)
        ):
            return [Found(s.name, s.folder / s.prefix, partial(platform.read, s)) for s in samples]
    return []


def _self_contained(files: list[Path], options: Options) -> list[Path]:
    for suffixes in SUFFIXES:
        if whole := [file for file in files if ends_in(file, *suffixes)]:
            is_saw = suffixes == STEREOSEQ_SUFFIXES
            return stereoseq.one_for_each_chip(whole, options.bin_size) if is_saw else whole
    return [file for file in files if file.stat().st_size and gem.is_gem(file)]


def _whole(files: list[Path], options: Options) -> list[Found]:
    return [found for file in files if (found := whole_section(file, options))]


def _in_subfolders(folder: Path, options: Options, depth: int) -> list[Found]:
    """A folder of counts beside a folder of positions, or else a folder for each sample."""
    folders = [entry for entry in entries_of(folder) if entry.is_dir()]
    named = [each for each in folders if pairing.COUNTS_NAME.search(each.name)]
    counts = list(filter(pairing.holds_only_counts, named or folders))
    if len(counts) == 1 and (positions := list(filter(pairing.holds_only_positions, folders))):
        return from_tables(pairing.between(counts[0], positions), folder)
    found, passed = [], []
    for each in folders:
        store = whole_section(each, options)
        sections = [store] if store else in_folder(each, options, depth)
        is_sample = len(sections) == 1 and not store
        found += [replace(sections[0], name=folder_name(each))] if is_sample else sections
        passed += [] if sections else [each.name]
    if found and passed:
        log.warning("%s: there are no counts in the folders %s.", folder, passed)
    return found


def among_its_files(path: Path, coordinates: Path | None = None) -> Found:
    """The section of a counts file, with whatever belongs to it in its folder."""
    names = plain_name(path.name), path.parent.name.lower()
    in_subfolder = names[0] == "matrix.mtx" and names[1].endswith("matrix")
    everything = SectionFiles.of(path.parents[1] if in_subfolder else path.parent)
    file = path.relative_to(everything.folder).as_posix()
    unplaced = None
    for platform in PLATFORMS:
        if sample := everything.around(file, platform.counts):
            if coordinates is not None:
                sample = sample.swapping(platform.positions, str(coordinates.absolute()))
            found = Found(sample.name, path, partial(platform.read, sample))
            if platform.has_positions(sample):
                return found
            unplaced = unplaced or (found if platform.is_distinct and not coordinates else None)
    if not (unplaced or may_hold_counts(path)):
        raise InputError(f"{path}: this is not a format that Parcella reads.")
    return unplaced or Found(stem(path), path, partial(read_tables, path, coordinates))


def from_tables(pairs: list[pairing.Pair], folder: Path) -> list[Found]:
    """A lone section is named after its folder."""
    return [
        Found(
            stem(counts) if len(pairs) > 1 else folder_name(folder),
            counts,
            partial(read_tables, counts, positions),
        )
        for counts, positions in pairs
    ]
