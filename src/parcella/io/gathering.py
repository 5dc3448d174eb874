"""Bring the files that were read into one AnnData, with all that was inferred about them."""

import logging
from collections.abc import Mapping
from copy import deepcopy

from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.absent_genes import AbsentGenes, require_meaning
from parcella.adapters.entries import stored_entries
from parcella.adapters.overlaid import place
from parcella.adapters.schema import ABSENT_GENES, READ_INFERRED, SECTION_KEY
from parcella.core.errors import InputError
from parcella.io.assemble import state
from parcella.io.checks import is_blank
from parcella.io.joining import stack

#: Platforms whose files hold one frame of coordinates.
ONE_FRAME = "Stereo-seq", "Visium HD", "Xenium", "MERSCOPE"


def separate_overlaid(adata: AnnData, *, alone: bool) -> None:
    """Name the sections of one file that lie on top of each other in `obs["section"]`.

    A file that is read alone keeps its own coordinates and that column, if it has one:
    `find_domains` then makes the same inference, unless it is told otherwise.
    """
    entries = list(stored_entries(adata).values())
    platform = (entries[0].get("metadata") or {}).get("platform") if len(entries) == 1 else None
    if platform in ONE_FRAME or (alone and SECTION_KEY in adata.obs):
        return
    found = place(adata, inputs.coordinates(adata), "spatial", None)
    if found.spatial_key != "spatial":
        if alone:
            return
        adata.obsm["spatial_local"], adata.obsm["spatial"] = adata.obsm["spatial"], found.points
    if found.library_key:
        adata.obs[SECTION_KEY] = found.sections
        if len(entries) == 1 and not entries[0].get("images"):  # the file's scale holds for all
            adata.uns["spatial"] = {
                name: deepcopy(entries[0]) for name in found.sections.categories
            }
    for sentence in found.inferred:
        state(adata, sentence)


def gather(
    files: Mapping[str, AnnData], absent_genes: AbsentGenes | None, values: str | None
) -> AnnData:
    """The files that hold anything, as one AnnData."""
    filled = {name: adata for name, adata in files.items() if not is_blank(adata)}
    if not filled:
        raise InputError(f"There are no counts in any of the sections {list(files)[:8]}.")
    require_meaning(absent_genes)
    for part in filled.values() if absent_genes else ():  # a file may hold joined sections
        part.uns[ABSENT_GENES] = absent_genes
    adata = next(iter(filled.values()))
    if len(filled) > 1:
        adata = stack(filled, absent_genes, restore=values is None)
        said = [
            each for part in (*filled.values(), adata) for each in part.uns.get(READ_INFERRED, ())
        ]
        adata.uns[READ_INFERRED] = list(dict.fromkeys(said))
    for name in files:
        if name not in filled:
            state(adata, f"Section {name!r} is empty, so it is left out.", logging.WARNING)
    return adata
