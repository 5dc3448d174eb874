"""`parcella.read`: from paths to one AnnData."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.absent_genes import AbsentGenes
from parcella.adapters.allowance import Allowance, allowing
from parcella.adapters.entries import section_entries
from parcella.adapters.schema import SECTION_KEY, SHEET_COLUMNS
from parcella.core.errors import InputError, require_choice
from parcella.core.progress import track
from parcella.features.values import VALUES
from parcella.io.attached_image import attach_image
from parcella.io.checks import check_section, is_blank
from parcella.io.files import naming
from parcella.io.gathering import gather, separate_overlaid
from parcella.io.image_alignment import ImageScale
from parcella.io.recognition import Found, Options, recognise
from parcella.io.sources import Location, section_names, sources_of
from parcella.io.stores.streaming import Opener, choose_opener
from parcella.io.tables.sample_sheet import InputFile


def read(
    path: Location | Sequence[Location] | Mapping[str, Location],
    *,
    coordinates: Location | None = None,
    bin_size: int | str | None = None,
    table_key: str | None = None,
    spatial_key: str = "spatial",
    image: Location | None = None,
    image_scale: ImageScale | None = None,
    microns_per_unit: float | None = None,
    values: str | None = None,
    absent_genes: AbsentGenes | None = None,
    stream: bool | float | None = None,
) -> AnnData:
    """Read one section or several, from any platform.

    Parameters
    ----------
    path
        A vendor's output folder, or a folder of such folders; a Stereo-seq GEM or GEF file; an
        `.h5ad` file or a `.zarr` store; a Seurat or SpatialExperiment object (`.rds`, `.rda`); a
        table of counts or of cells; or a sample sheet. A list of paths reads several sections,
        and a dict also gives them their names.
    coordinates
        For a table of counts, the table of its spots' positions. For a folder of such tables, the
        folder of their positions.
    bin_size
        The side of the squares that counts are summed in. For Visium HD it is in µm, by default 8.
        For Stereo-seq it is in points of the chip, by default 50, or the cells if the file has
        them. `"cells"` reads the segmented cells of either.
    table_key
        Which table of a SpatialData store, assay of an R object, or object of an `.rda` file
        to read, where there are several.
    spatial_key
        The key in `obsm` under which a saved AnnData has its coordinates.
    image
        The section's histology image: a PNG, JPEG, TIFF or SVS file.
    image_scale
        Where the coordinates lie in that image. A number is its pixels per unit of the
        coordinates. A 2 × 3 or 3 × 3 affine matrix takes (x, y, 1) to its pixels. A path names
        Xenium's `*_imagealignment.csv`, which is found by itself if it lies beside the image.
    microns_per_unit
        The scale of the coordinates, for files that do not give it. Maps then get a scale bar,
        and distances are in µm.
    values
        What several files all hold, as in `find_domains`. By default each file is judged by its
        values and brought back to counts before they are joined. If you state it here, they are
        joined as they are, and `find_domains` needs the same `values`.
    absent_genes
        What a gene is in a section whose file does not list it: `"zero"` if the file leaves out
        the genes that were not detected, `"missing"` if they were not measured. By default each
        file is judged by its counts, and the log says how. In a file of sections that were joined
        elsewhere, this applies to the genes of which a section has no count.
    stream
        Whether the counts stay on disk, or the size in GB above which they do. By default that
        is half of the memory. It applies to vendors' files, `.h5ad` and `.zarr`.

    Returns
    -------
    An AnnData with the counts in `X`, the coordinates in `obsm["spatial"]`, and images and scale in
    `uns["spatial"]`. Several sections are named in `obs["section"]` and keep their spots' ids in
    `obs["original_id"]`. `uns["read_inferred"]` has a sentence on each thing that was inferred.

    Examples
    --------
    >>> adata = parcella.read("sample/outs")
    >>> study = parcella.read({"control": "a/outs", "treated": "b.h5ad"})
    """
    if values is not None:
        require_choice("values", values, VALUES)
    if not (bin_size in (None, "cells") or (isinstance(bin_size, int) and bin_size > 0)):
        raise InputError(f"The bin size is a positive whole number or 'cells', not {bin_size!r}.")
    if image_scale is not None and image is None:
        raise InputError("An image scale was given without an image.")
    if not (microns_per_unit is None or 0 < microns_per_unit < np.inf):
        raise InputError(f"microns_per_unit must be positive, not {microns_per_unit!r}.")
    sources = sources_of(path)
    if coordinates is not None:
        sources = [replace(source, coordinates=Path(coordinates)) for source in sources]
    if image is not None:
        sources = [replace(s, image=Path(image), image_scale=image_scale) for s in sources]
    options = Options(bin_size, table_key, spatial_key)
    found = [(s, section) for s in sources for section in recognise(s.path, s.coordinates, options)]
    if len(found) > 1 and (image or (coordinates and not Path(coordinates).is_dir())):
        raise InputError(
            "Several sections need a sample sheet to give their images or coordinates."
        )
    opener = choose_opener(
        [each.path for _, each in found if each.is_store], stream, len(found) > 1
    )
    names = section_names(found)
    with allowing(Allowance.of(stream)):
        parts = (
            _read_section(name, *pair, opener, alone=len(found) == 1)
            for name, pair in zip(names, track(found, "Reading"), strict=True)
        )
        sections = dict(zip(names, parts, strict=True))
    for adata in sections.values() if microns_per_unit else ():
        _set_scale(adata, microns_per_unit)
    adata = gather(sections, absent_genes, values)
    is_named = sources[0].name or len(found) > 1 or not isinstance(path, str | PathLike)
    if is_named and SECTION_KEY not in adata.obs:
        name = next(name for name, section in sections.items() if section is adata)
        adata.obs[SECTION_KEY] = _constant(name, adata.n_obs)
    if columns := [column.replace("/", "_") for s in sources for column in s.conditions]:
        adata.uns[SHEET_COLUMNS] = list(dict.fromkeys(columns))
    return _lightened(adata)


def _lightened(adata: AnnData) -> AnnData:
    """An index that was checked for repeats keeps a hash table, several times the ids' size."""
    adata.obs.index = pd.Index(adata.obs_names.array, name=adata.obs_names.name, copy=False)
    return adata


def _read_section(
    name: str, source: InputFile, section: Found, opener: Opener | None, *, alone: bool
) -> AnnData:
    adata = section.read(opener) if section.is_store else section.read()
    if is_blank(adata) and not alone:
        return adata
    with naming(section.path):
        check_section(adata, alone=alone)
        separate_overlaid(adata, alone=alone)
    for column, value in source.conditions.items():
        adata.obs[column.replace("/", "_")] = _constant(value, adata.n_obs)
    if list(adata.uns.get("spatial", {})) == ["section"]:
        adata.uns["spatial"] = {name: adata.uns["spatial"]["section"]}
    if source.image is not None:
        attach_image(adata, name, source.image, source.image_scale)
    return _lightened(adata)


def _set_scale(adata: AnnData, microns_per_unit: float | None) -> None:
    entries = section_entries(adata, inputs.sections(adata).categories)
    for entry in entries.values():
        entry["scalefactors"]["microns_per_pixel"] = microns_per_unit
    adata.uns["spatial"] = entries


def _constant(value: str | None, length: int) -> pd.Categorical:
    return pd.Categorical([value]).take(np.zeros(length, dtype=np.intp))
