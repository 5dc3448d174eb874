"""Recognise what a path holds, and hand it to its reader."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from anndata import AnnData

from parcella.core.errors import InputError
from parcella.io.files import is_table, plain_name, reading
from parcella.io.platforms import imaging, stereoseq, visium, visium_hd
from parcella.io.section_files import VENDOR_SUBFOLDER, SectionFiles, folder_name
from parcella.io.stores import annotated
from parcella.io.tables import two_tables

# Each vendor is known by the name of its counts file. The first match wins.
VENDORS: dict[str, Callable[[SectionFiles], AnnData]] = {
    imaging.XENIUM_COUNTS: imaging.read_xenium,
    visium_hd.COUNTS: visium_hd.read_segmented,
    visium.COUNTS: visium.read_visium,
    imaging.MERSCOPE_COUNTS: imaging.read_merscope,
    imaging.COSMX_COUNTS: imaging.read_cosmx,
}
COUNTS_NAME = re.compile(r"count|dge|expr|matrix|stdata")


@dataclass(frozen=True)
class Options:
    """The choices that some formats offer."""

    bin_size: int | str | None = None
    table_key: str | None = None
    spatial_key: str = "spatial"


@dataclass(frozen=True)
class Found:
    """A section that was recognised and is not yet read. A store's `read` takes an `opener`."""

    name: str
    path: Path
    read: Callable[..., AnnData]
    is_store: bool = False


def recognise(path: Path, coordinates: Path | None, options: Options) -> list[Found]:
    """The sections at a path: one, or all that an archive put in a folder."""
    with reading(path):
        path.stat()
        if coordinates is not None:
            if not two_tables.may_hold_counts(path):
                raise InputError(f"{path}: only a table or matrix of counts takes coordinates.")
            return [_tables(path, coordinates)]
        if annotated.is_zarr(path) or plain_name(path.name).endswith(".h5ad"):
            read = partial(annotated.read_store, path, options.table_key, options.spatial_key)
            return [Found(_stem(path), path, read, is_store=True)]
        return _in_folder(path, options) if path.is_dir() else [_file(path, options)]


def _in_folder(folder: Path, options: Options) -> list[Found]:
    folder = folder / "outs" if (folder / "outs").is_dir() else folder
    folder = visium_hd.choose_bins(folder, options.bin_size)
    everything = SectionFiles.of(folder)
    if folder.name.lower().endswith("matrix") and (matrix := everything.find(r"^matrix\.mtx")):
        return [_file(matrix, options)]
    for pattern, reader in VENDORS.items():
        if samples := everything.split(pattern):
            return [Found(s.name, folder / s.prefix, partial(reader, s)) for s in samples]
    files = [folder / file for file in everything.files]
    for suffix in ".gem", ".h5ad", ".gef":
        if whole := [file for file in files if plain_name(file.name).endswith(suffix)]:
            # SAW writes the whole chip beside the part that the tissue covers.
            whole = [file for file in whole if ".tissue." in file.name] or whole
            return [found for file in whole for found in recognise(file, None, options)]
    files = list(filter(is_table, files))
    if gems := list(filter(stereoseq.is_gem, files)):
        return [_file(gem, options) for gem in gems]
    positions = list(filter(two_tables.holds_coordinates, files))
    counts = [file for file in files if file not in positions]
    counts = [file for file in counts if COUNTS_NAME.search(file.name.lower())] or counts
    counts = [file for file in counts if not plain_name(file.name).endswith(".txt")] or counts
    if not counts:
        raise InputError(f"{folder}: there are no counts here in a layout that Parcella reads.")
    if len(counts) > 1 or len(positions) > 1:
        raise InputError(
            f"{folder}: it is unclear which of {[file.name for file in counts + positions][:8]} "
            "are the counts and the coordinates. Give the two paths, or a sample sheet."
        )
    found = _tables(counts[0], positions[0] if positions else None)
    return [replace(found, name=folder_name(folder))]


def _file(path: Path, options: Options) -> Found:
    name = plain_name(path.name)
    if name.endswith(".gef"):
        raise InputError(f"{path}: GEF is not read. Write a GEM with `saw convert gef2gem`.")
    if stereoseq.is_gem(path):
        return Found(_stem(path), path, partial(stereoseq.read_gem, path, options.bin_size))
    in_subfolder = name == "matrix.mtx" and VENDOR_SUBFOLDER.search(path.parent.name)
    everything = SectionFiles.of(path.parents[1] if in_subfolder else path.parent)
    file = path.relative_to(everything.folder).as_posix()
    for pattern, reader in VENDORS.items():
        if match := re.search(f"({pattern})$", plain_name(file)):
            sample = next(s for s in everything.split(pattern) if s.prefix == file[: match.start()])
            # The matrix that was named is read, whichever others lie beside it.
            others = [f for f in sample.files if not re.search(f"({pattern})$", plain_name(f))]
            return Found(sample.name, path, partial(reader, replace(sample, files=(file, *others))))
    if two_tables.may_hold_counts(path):
        return _tables(path, None)
    raise InputError(f"{path}: this is not a format that Parcella reads.")


def _tables(counts: Path, coordinates: Path | None) -> Found:
    return Found(_stem(counts), counts, partial(two_tables.read_tables, counts, coordinates))


def _stem(path: Path) -> str:
    return Path(re.sub(r"\.gz$", "", path.resolve().name, flags=re.IGNORECASE)).stem
