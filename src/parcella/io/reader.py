"""`parcella.read`: from paths to one AnnData."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.entries import section_entries
from parcella.adapters.schema import READ_INFERRED, SECTION_KEY, SHEET_COLUMNS
from parcella.core.errors import InputError
from parcella.core.progress import track
from parcella.io.checks import check_section, is_blank
from parcella.io.files import naming
from parcella.io.images import attach_image
from parcella.io.joining import stack
from parcella.io.recognition import Found, Options, recognise
from parcella.io.section_files import folder_name
from parcella.io.stores.streaming import Opener, choose_opener
from parcella.io.tables import two_tables
from parcella.io.tables.sample_sheet import Source, is_sheet, read_sample_sheet

Location = str | PathLike[str]


def read(
    path: Location | Sequence[Location] | Mapping[str, Location],
    *,
    coordinates: Location | None = None,
    bin_size: int | str | None = None,
    table_key: str | None = None,
    spatial_key: str = "spatial",
    image: Location | None = None,
    image_scale: float | None = None,
    microns_per_unit: float | None = None,
    stream: bool | float | None = None,
) -> AnnData:
    """Read one section or several, from any platform.

    Parameters
    ----------
    path
        A vendor's folder, a GEM, `.h5ad` or `.zarr`, a table of counts, or a sample sheet.
        A list reads several sections, and a dict also names them.
    coordinates
        The table of coordinates for a table of counts.
    bin_size
        Visium HD: µm, by default 8. Stereo-seq: points of 0.5 µm, by default 50, or the cells if
        the file has them. `"cells"` reads the segmented cells of either.
    table_key
        The table of a SpatialData store that has several.
    spatial_key
        Where a stored AnnData has its coordinates.
    image, image_scale
        The section's histology image, and its pixels per unit of the coordinates.
    microns_per_unit
        The scale of the coordinates, for files that do not give it. Maps then get a scale bar,
        and distances are in µm.
    stream
        Whether the counts of `.h5ad` and `.zarr` files stay on disk, or the size in GB above
        which they do. By default that is half of the memory.

    Returns
    -------
    Counts in `X`, coordinates in `obsm["spatial"]`, images and scale in `uns["spatial"]`. Several
    sections are named in `obs["section"]` and keep their ids in `obs["original_id"]`.

    Examples
    --------
    >>> adata = parcella.read("sample/outs")
    >>> study = parcella.read({"control": "a/outs", "treated": "b.h5ad"})
    """
    if not (bin_size in (None, "cells") or (isinstance(bin_size, int) and bin_size > 0)):
        raise InputError(f"The bin size is a positive whole number or 'cells', not {bin_size!r}.")
    if image_scale is not None and image is None:
        raise InputError("An image scale was given without an image.")
    if not (microns_per_unit is None or 0 < microns_per_unit < np.inf):
        raise InputError(f"microns_per_unit must be positive, not {microns_per_unit!r}.")
    sources = _sources(path)
    if coordinates is not None:
        sources = [replace(source, coordinates=Path(coordinates)) for source in sources]
    if image is not None:
        sources = [replace(s, image=Path(image), image_scale=image_scale) for s in sources]
    options = Options(bin_size, table_key, spatial_key)
    found = [(s, section) for s in sources for section in recognise(s.path, s.coordinates, options)]
    if len(found) > 1 and (coordinates or image):
        raise InputError(
            "Several sections need a sample sheet to give their images or coordinates."
        )
    opener = choose_opener(
        [each.path for _, each in found if each.is_store], stream, len(found) > 1
    )
    sections = {
        name: _read_section(name, *pair, opener, alone=len(found) == 1)
        for name, pair in zip(_names(found), track(found, "Reading"), strict=True)
    }
    for adata in sections.values() if microns_per_unit else ():
        _set_scale(adata, microns_per_unit)
    adata = _joined(sections)
    is_named = sources[0].name or len(found) > 1 or not isinstance(path, str | PathLike)
    if is_named and SECTION_KEY not in adata.obs:
        name = next(name for name, section in sections.items() if section is adata)
        adata.obs[SECTION_KEY] = _constant(name, adata.n_obs)
    if columns := [column.replace("/", "_") for s in sources for column in s.conditions]:
        adata.uns[SHEET_COLUMNS] = list(dict.fromkeys(columns))
    return adata


def _sources(given: Location | Sequence[Location] | Mapping[str, Location]) -> list[Source]:
    if isinstance(given, Mapping):
        return [Source(Path(path), str(name)) for name, path in given.items()]
    paths = [Path(given)] if isinstance(given, str | PathLike) else list(map(Path, given))
    if not paths:
        raise InputError("There is nothing to read: the list of paths is empty.")
    if len(paths) == 2 and all(map(two_tables.may_hold_counts, paths)):
        positions = [p for p in paths if two_tables.holds_coordinates(p) and not is_sheet(p)]
        if len(positions) == 1:
            return [Source(paths[paths[0] == positions[0]], coordinates=positions[0])]
    return [s for p in paths for s in (read_sample_sheet(p) if is_sheet(p) else [Source(p)])]


def _names(found: list[tuple[Source, Found]]) -> list[str]:
    """The user's names, else the files', with their folder's where those repeat."""
    uses = Counter(section.name for _, section in found)
    names = [
        source.name
        or (f"{folder_name(section.path.parent)}_" if uses[section.name] > 1 else "") + section.name
        for source, section in found
    ]
    names = [name.replace("/", "_") for name in names]  # HDF5 takes a slash for a group
    for name, (_, section) in zip(names, found, strict=True):
        if names.count(name) > 1:
            raise InputError(
                f"{section.path}: two sections are named {name!r}. Give each once, under a name "
                "of its own."
            )
    return names


def _joined(sections: Mapping[str, AnnData]) -> AnnData:
    """The files that hold anything as one AnnData, with all that was inferred about them."""
    filled = {name: adata for name, adata in sections.items() if not is_blank(adata)}
    if not filled:
        raise InputError(f"There are no counts in any of the sections {list(sections)[:8]}.")
    blank = [
        f"Section {name!r} is empty, so it is left out." for name in sections if name not in filled
    ]
    for sentence in blank:
        logging.getLogger("parcella").warning("%s", sentence)
    adata = stack(filled) if len(filled) > 1 else next(iter(filled.values()))
    said = [each for part in (*filled.values(), adata) for each in part.uns.get(READ_INFERRED, ())]
    if said or blank:
        adata.uns[READ_INFERRED] = list(dict.fromkeys([*said, *blank]))
    return adata


def _read_section(
    name: str, source: Source, section: Found, opener: Opener | None, *, alone: bool
) -> AnnData:
    adata = section.read(opener) if section.is_store else section.read()
    if is_blank(adata) and not alone:
        return adata
    with naming(section.path):
        check_section(adata, alone=alone)
    for column, value in source.conditions.items():
        adata.obs[column.replace("/", "_")] = _constant(value, adata.n_obs)
    if list(adata.uns.get("spatial", {})) == ["section"]:
        adata.uns["spatial"] = {name: adata.uns["spatial"]["section"]}
    if source.image is not None:
        attach_image(adata, name, source.image, source.image_scale)
    return adata


def _set_scale(adata: AnnData, microns_per_unit: float | None) -> None:
    entries = section_entries(adata, inputs.sections(adata).categories)
    for entry in entries.values():
        entry["scalefactors"]["microns_per_pixel"] = microns_per_unit
    adata.uns["spatial"] = entries


def _constant(value: str | None, length: int) -> pd.Categorical:
    return pd.Categorical([value]).take(np.zeros(length, dtype=np.intp))
