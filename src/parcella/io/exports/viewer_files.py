"""The file of each viewer, and which sections can have one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from parcella.io.exports.by_section import (
    LabelledSection,
)
from parcella.io.exports.writing import whole_file, write_csv


def _no_barcodes(section: LabelledSection) -> str | None:
    return _unusable(section.barcodes, "Visium barcodes")


def _no_cell_ids(section: LabelledSection) -> str | None:
    return _unusable(section.cell_ids, "those of Xenium cells")


def _unusable(ids: np.ndarray | None, wanted: str) -> str | None:
    if ids is None:
        return f"the ids are not {wanted}"
    return None if pd.Index(ids).is_unique else "ids repeat, as in several sections read as one"


def _no_pixels(section: LabelledSection) -> str | None:
    has_pixels = section.entry["images"] or "to_pixels" in section.entry["metadata"]
    known = has_pixels or section.barcodes is not None
    return None if known else "it is not known where the spots lie in an image"


def loupe(section: LabelledSection, path: str | Path) -> None:
    ids = section.ids if section.barcodes is None else section.barcodes
    write_csv(pd.DataFrame({"Barcode": ids}).join(section.groupings), path)


def xenium_explorer(section: LabelledSection, path: str | Path) -> None:
    ids = section.cell_ids
    ids = np.asarray(section.cells.get("cell_id", section.ids)) if ids is None else ids
    colours = pd.Categorical(section.colours).take(section.labels.codes, allow_fill=True)
    table = pd.DataFrame({"cell_id": ids, "group": section.labels, "color": colours})
    write_csv(table[section.labels.notna()], path)


def qupath(section: LabelledSection, path: str | Path) -> None:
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


#: Each viewer, its file, why a section cannot have one, and what writes it.
VIEWERS = [
    ("Loupe Browser", "loupe_{}.csv", _no_barcodes, loupe),
    ("Xenium Explorer", "xenium_explorer_{}.csv", _no_cell_ids, xenium_explorer),
    ("QuPath", "qupath_{}.geojson", _no_pixels, qupath),
]
