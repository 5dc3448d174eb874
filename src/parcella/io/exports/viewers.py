"""Domains for Loupe Browser, Xenium Explorer, QuPath, R and spreadsheets."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.stored import Stored
from parcella.core.progress import step
from parcella.io.exports.by_section import (
    LabelledSection,
    labelled_section,
    labelled_sections,
    original_ids,
)
from parcella.io.exports.writing import whole_file, write_csv

VISIUM_ID = re.compile(r"([ACGT]{16}|s_\d+um_\d+_\d+|cellid_\d+)-\d+")
XENIUM_ID = re.compile(r"[a-p]{8}-\d+")


def domain_table(adata: AnnData, *, key: str = "domain") -> pd.DataFrame:
    """A row for every spot: spot, section, x, y, domain, confidence, and z in three dimensions.

    Examples
    --------
    >>> parcella.io.write_csv(parcella.io.domain_table(adata), "domains.csv")
    """
    stored = Stored(adata, key)
    x, y, *z = stored.coordinates.T
    columns = {"spot": original_ids(adata), "section": stored.sections, "x": x, "y": y}
    confidence = np.asarray(adata.obs.get(f"{key}_confidence", np.full(adata.n_obs, np.nan)))
    columns |= {"domain": stored.labels, "confidence": confidence}
    return pd.DataFrame(columns | dict(zip("z", z, strict=False)))


def write_loupe(
    adata: AnnData, path: str | Path, *, key: str = "domain", section: str | None = None
) -> None:
    """Write one section's barcodes with a column for the domains and each alternative.

    Examples
    --------
    >>> parcella.io.write_loupe(adata, "loupe.csv", section="a")
    """
    _loupe(labelled_section(adata, key, section), path)


def write_xenium_explorer(
    adata: AnnData, path: str | Path, *, key: str = "domain", section: str | None = None
) -> None:
    """Write one section's labelled cells as `cell_id,group,color`.

    Examples
    --------
    >>> parcella.io.write_xenium_explorer(adata, "groups.csv")
    """
    _xenium_explorer(labelled_section(adata, key, section), path)


@step("Tracing outlines")
def write_qupath(
    adata: AnnData, path: str | Path, *, key: str = "domain", section: str | None = None
) -> None:
    """Write one section's domains as GeoJSON annotations, in its image's pixels.

    Examples
    --------
    >>> parcella.io.write_qupath(adata, "domains.geojson")
    """
    _qupath(labelled_section(adata, key, section), path)


@step("Writing the exports")
def export(adata: AnnData, folder: str | Path, *, key: str = "domain") -> list[Path]:
    """Write, for each section, the files of the viewers that can open it.

    Examples
    --------
    >>> parcella.io.export(adata, "out")
    [PosixPath('out/loupe_a.csv'), PosixPath('out/qupath_a.geojson')]
    """
    written, taken = [], set()
    for name, section in labelled_sections(adata, key).items():
        metadata, first_id = section.entry.get("metadata", {}), str(section.ids[0])
        platform = str(metadata.get("platform"))
        is_visium = platform.startswith("Visium") or VISIUM_ID.fullmatch(first_id)
        is_xenium = platform == "Xenium" or XENIUM_ID.fullmatch(first_id)
        has_pixels = section.entry.get("images") or "to_pixels" in metadata
        name = re.sub(r"[^\w.+-]", "_", name)[:60]
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        for applies, write, file in (
            (is_visium, _loupe, f"loupe_{name}.csv"),
            (is_xenium, _xenium_explorer, f"xenium_explorer_{name}.csv"),
            (is_visium or has_pixels, _qupath, f"qupath_{name}.geojson"),
        ):
            if applies:
                written.append(Path(folder, file))
                write(section, written[-1])
    return written


def _loupe(section: LabelledSection, path: str | Path) -> None:
    write_csv(pd.DataFrame({"Barcode": section.ids}).join(section.groupings), path)


def _xenium_explorer(section: LabelledSection, path: str | Path) -> None:
    colours = pd.Categorical(section.colours).take(section.labels.codes, allow_fill=True)
    table = pd.DataFrame({"cell_id": section.ids, "group": section.labels, "color": colours})
    write_csv(table[section.labels.notna()], path)


def _qupath(section: LabelledSection, path: str | Path) -> None:
    import shapely

    from parcella.io.exports.outlines import outlines

    features = []
    for code, outline in outlines(section.pixels, section.labels.codes).items():
        name, colour = section.labels.categories[code], bytes.fromhex(section.colours[code][1:])
        classification = {"name": name, "color": list(colour)}
        properties = json.dumps({"objectType": "annotation", "classification": classification})
        geometry = shapely.to_geojson(shapely.transform(outline, lambda xy: xy.round(3)))
        features.append(f'{{"type":"Feature","properties":{properties},"geometry":{geometry}}}')
    with whole_file(path) as draft:
        draft.write_text(f'{{"type":"FeatureCollection","features":[{",".join(features)}]}}\n')
