"""Domains for Loupe Browser, Xenium Explorer and QuPath."""

import logging
import re
from collections import defaultdict
from pathlib import Path
from textwrap import shorten

from anndata import AnnData

from parcella.core.progress import step
from parcella.io.exports import viewer_files
from parcella.io.exports.by_section import (
    labelled_section,
    labelled_sections,
)

log = logging.getLogger("parcella")


def write_loupe(
    adata: AnnData, path: str | Path, *, key: str = "domain", section: str | None = None
) -> None:
    """Write one section's domains as a CSV file that Loupe Browser imports.

    Parameters
    ----------
    adata
        The data, after `find_domains`.
    path
        The file to write. It appears whole or not at all.
    key
        The column of `obs` that holds the domains.
    section
        Which section to write. It is needed only if there are several.

    Returns
    -------
    Nothing. The file has the barcodes, without what merging added to them, the domains, and a
    column for each other level.

    Examples
    --------
    >>> parcella.io.write_loupe(adata, "loupe.csv", section="a")
    """
    viewer_files.loupe(labelled_section(adata, key, section), path)


def write_xenium_explorer(
    adata: AnnData, path: str | Path, *, key: str = "domain", section: str | None = None
) -> None:
    """Write one section's domains as a CSV file of cell groups for Xenium Explorer.

    Parameters
    ----------
    adata
        The data, after `find_domains`.
    path
        The file to write. It appears whole or not at all.
    key
        The column of `obs` that holds the domains.
    section
        Which section to write. It is needed only if there are several.

    Returns
    -------
    Nothing. The file has `cell_id,group,color` for every labelled cell. The ids come from
    `obs["cell_id"]` if that holds Xenium's, and otherwise from the names of the cells.

    Examples
    --------
    >>> parcella.io.write_xenium_explorer(adata, "groups.csv")
    """
    viewer_files.xenium_explorer(labelled_section(adata, key, section), path)


@step("Tracing outlines")
def write_qupath(
    adata: AnnData, path: str | Path, *, key: str = "domain", section: str | None = None
) -> None:
    """Write one section's domains as GeoJSON annotations for QuPath.

    Parameters
    ----------
    adata
        The data, after `find_domains`.
    path
        The file to write. It appears whole or not at all.
    key
        The column of `obs` that holds the domains.
    section
        Which section to write. It is needed only if there are several.

    Returns
    -------
    Nothing. The file has the outline of each domain, with its name and colour, in the pixels of
    the section's full-resolution image.

    Examples
    --------
    >>> parcella.io.write_qupath(adata, "domains.geojson")
    """
    viewer_files.qupath(labelled_section(adata, key, section), path)


@step("Writing the exports")
def export(adata: AnnData, folder: str | Path, *, key: str = "domain") -> list[Path]:
    """Write, for each section, the files of the viewers that can open it.

    Parameters
    ----------
    adata
        The data, after `find_domains`.
    folder
        Where the files go. It is made if it does not exist.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    The paths that were written: `loupe_<section>.csv`, `xenium_explorer_<section>.csv` and
    `qupath_<section>.geojson`. The log says which were skipped, and why.

    Examples
    --------
    >>> parcella.io.export(adata, "out")
    [PosixPath('out/loupe_a.csv'), PosixPath('out/qupath_a.geojson')]
    """
    written, taken, skipped = [], set(), defaultdict(list)
    for name, section in labelled_sections(adata, key):
        safe = re.sub(r"[^\w.+-]", "_", name)[:60]
        while safe.casefold() in taken:
            safe += "_"
        taken.add(safe.casefold())
        for viewer, file, obstacle, write in viewer_files.VIEWERS:
            if (
                reason := "no spot has a domain"
                if section.labels.isna().all()
                else obstacle(section)
            ):
                skipped[viewer, reason].append(name)
            else:
                written.append(Path(folder, file.format(safe)))
                write(section, written[-1])
    for (viewer, reason), names in skipped.items():
        log.info("No %s file for %s: %s.", viewer, shorten(", ".join(names), 100), reason)
    return written
