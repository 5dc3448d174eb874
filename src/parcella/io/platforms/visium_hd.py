"""Visium HD: the choice among its bins, and the cells that Space Ranger 4 segments."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.core.errors import InputError
from parcella.io.assemble import Positions, assemble, entry_of
from parcella.io.files import open_bytes, reading
from parcella.io.platforms import tenx
from parcella.io.platforms.signature import CELL_MICRONS, Platform
from parcella.io.platforms.visium import read_images, read_scales
from parcella.io.section_files import SectionFiles

COUNTS = rf"(filtered|raw)_feature_cell_matrix{tenx.MATRIX_FILE}"
DEFAULT_BIN = 8
OUTLINES = r"(?<!annotated_)cell_segmentations\.geojson"


def choose_bins(folder: Path, bin_size: int | str | None) -> Path:
    """The folder of the bins or cells asked for; `folder` itself if it offers no choice."""
    if bin_size is not None and re.fullmatch(r"square_\d+um", folder.name):
        folder = folder.parent
    choices: dict[int | str, Path] = {
        int(match[1]): path
        for path in sorted([*folder.glob("square_*um"), *folder.glob("binned_outputs/square_*um")])
        if (match := re.fullmatch(r"square_(\d+)um", path.name))
    }
    if (folder / "segmented_outputs").is_dir():
        choices["cells"] = folder / "segmented_outputs"
    if not choices:
        return folder
    if bin_size is None:
        return choices.get(DEFAULT_BIN) or next(iter(choices.values()))
    if bin_size not in choices:
        raise InputError(f"{folder}: there is no bin size {bin_size!r}, only {list(choices)}.")
    return choices[bin_size]


def read_segmented(sample: SectionFiles) -> AnnData:
    """Segmented cells, each placed at the centroid of its outline."""
    counts_file = sample.need(
        "filtered_feature_cell_matrix.h5",
        r"filtered_feature_cell_matrix\.h5",
        rf"filtered_feature_cell_matrix{tenx.MATRIX_FILE}",
        r"raw_feature_cell_matrix\.h5",
        COUNTS,
    )
    outlines = sample.need("cell_segmentations.geojson", OUTLINES)
    scales = read_scales(sample)
    if "microns_per_pixel" in scales:
        scales.setdefault("spot_diameter_fullres", CELL_MICRONS / scales["microns_per_pixel"])
    adata = assemble(tenx.read_matrix(counts_file), _centroids(outlines), "Visium HD", **scales)
    entry_of(adata)["images"] = read_images(sample, scales)
    return adata


def _centroids(path: Path) -> Positions:
    """Arrow parses the outlines into flat arrays; `json` would make an object of every number."""
    import shapely
    from pyarrow import json

    geometry = pa.struct({"coordinates": pa.list_(pa.list_(pa.list_(pa.float64())))})
    feature = pa.struct({"geometry": geometry, "properties": pa.struct({"cell_id": pa.int64()})})
    options = json.ParseOptions(
        explicit_schema=pa.schema({"features": pa.list_(feature)}),
        newlines_in_values=True,
        unexpected_field_behavior="ignore",
    )
    with reading(path, ValueError), open_bytes(path) as stream:
        content = stream.read_buffer()
        whole = json.ReadOptions(block_size=content.size + 1)
        table = json.read_json(pa.BufferReader(content), whole, options)
        features = table["features"].combine_chunks().flatten()
        rings = pc.list_element(features.field("geometry").field("coordinates"), 0)
        vertices = rings.flatten().flatten().to_numpy().reshape(-1, 2)
        offsets = rings.offsets.to_numpy(), np.arange(len(rings) + 1)
        polygons = shapely.from_ragged_array(shapely.GeometryType.POLYGON, vertices, offsets)
        numbers = features.field("properties").field("cell_id").to_pylist()
        ids = pa.array([f"cellid_{number:09d}-1" for number in numbers])
    centroids = shapely.get_coordinates(shapely.centroid(polygons))
    return Positions(path, ids, centroids, in_tissue=np.ones(len(ids), dtype=bool))


PLATFORM = Platform(COUNTS, OUTLINES, read_segmented)
