"""Space Ranger's output for Visium, and the parts that Visium HD shares with it."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.adapters.schema import SECTION_KEY
from parcella.core.arrays import Floats, Mask
from parcella.io.assemble import Positions, assemble
from parcella.io.files import TABLE_SUFFIX, ends_in, read_json, reading, seekable
from parcella.io.platforms import tenx
from parcella.io.platforms.signature import Platform, with_columns
from parcella.io.platforms.visium_aggr import part_capture_areas
from parcella.io.section_files import SectionFiles
from parcella.io.tables import text
from parcella.io.tables.columns import Columns
from parcella.io.tables.coordinates import holds_coordinates
from parcella.io.tables.headed import read_columns, read_rows

COUNTS = rf"(filtered|raw)_feature_bc_matrix{tenx.MATRIX_FILE}|matrix\.mtx"
POSITIONS = [r"tissue_positions\.parquet", rf"tissue_positions{TABLE_SUFFIX}"]
POSITIONS += [rf"tissue_positions_list{TABLE_SUFFIX}"]
COLUMNS = ["barcode", "in_tissue", "array_row", "array_col"]
COLUMNS += ["pxl_row_in_fullres", "pxl_col_in_fullres"]
#: In a capture area of 6.5 mm, and of 11 mm.
SPOTS_OF_A_SLIDE = 4_992, 14_336
# Spots are 100 µm apart on a hexagonal grid whose columns are numbered in half steps.
MICRONS_PER_COLUMN_AND_ROW = np.array([50, 50 * np.sqrt(3)])


def read_visium(sample: SectionFiles) -> AnnData:
    """Spots or bins, with their images. A raw matrix is cut down to the tissue."""
    counts_file = sample.need(
        "filtered_feature_bc_matrix.h5",
        r"filtered_feature_bc_matrix\.h5",
        rf"filtered_feature_bc_matrix{tenx.MATRIX_FILE}",
        r"raw_feature_bc_matrix\.h5",
        COUNTS,
    )
    table = _read_positions(
        sample.need("spatial/tissue_positions.csv, the table of positions,", *POSITIONS)
    )
    pixels = np.column_stack([table.numbers(f"pxl_{axis}_in_fullres") for axis in ("col", "row")])
    is_hd = "bin_size_um" in read_scales(sample) or ends_in(table.path, ".parquet")
    grid = None if is_hd else np.column_stack([table.numbers(f"array_{a}") for a in ("col", "row")])
    counts, name = tenx.read_matrix(counts_file), counts_file.relative_to(sample.folder).as_posix()
    filtered = "filtered" in name.lower()
    is_raw = not filtered and ("raw" in name.lower() or len(counts.spots) in SPOTS_OF_A_SLIDE)
    positions = Positions(
        table.path,
        table.text("barcode"),
        pixels,
        table.others("barcode", *COLUMNS[-2:]),
        in_tissue=(table.numbers("in_tissue") > 0) | filtered,
        # Archives often keep only the tissue's rows, and a cut Parquet file cannot be opened.
        partial=is_hd or (is_raw and bool(table.numbers("in_tissue").all())),
    )
    platform = "Visium HD" if is_hd else "Visium"
    adata = assemble(counts, positions, platform)
    adata.obs[table.name("in_tissue")] = 1  # a filtered matrix overrules the table
    areas = {} if is_hd else part_capture_areas(adata, sample)
    for name, files in (areas or {"section": sample}).items():
        entry = adata.uns["spatial"][name]
        entry["scalefactors"] = factors = read_scales(files)
        entry["images"] = read_images(files, factors)
        if grid is not None:
            rows = _rows_of(name, adata, positions) if areas else slice(None)
            factors |= _pitch(grid[rows], pixels[rows])
    return adata


def _rows_of(section: str, adata: AnnData, positions: Positions) -> Mask:
    barcodes = pa.array(adata.obs_names[adata.obs[SECTION_KEY] == section])
    return pc.is_in(positions.spots, barcodes.cast(pa.string())).to_numpy(zero_copy_only=False)


def _pitch(grid: Floats, pixels: Floats) -> dict[str, float]:
    if not (len(pixels) and (spread := pixels.var(axis=0).sum()) > 0):
        return {}
    microns = grid * MICRONS_PER_COLUMN_AND_ROW
    return {"microns_per_pixel": float(np.sqrt(microns.var(axis=0).sum() / spread))}


def read_scales(sample: SectionFiles) -> dict[str, Any]:
    path = sample.find(r"scalefactors(_json)?\.json")
    scales = read_json(path) if path else {}
    return {name: value for name, value in scales.items() if isinstance(value, int | float)}


def read_images(sample: SectionFiles, scales: dict[str, Any]) -> dict[str, np.ndarray]:
    """The downscaled images that have a scale factor, as 8-bit RGB."""
    from PIL import Image

    images = {}
    for size in "hires", "lowres":
        pattern = rf"tissue_{size}_image\.(png|jpe?g)"
        path = sample.find(pattern)
        # Visium HD links each bin's images to those in `outs`, and archives lose the links.
        if path is None and sample.folder.parent.name == "binned_outputs":
            path = SectionFiles.of(sample.folder.parents[1]).find(pattern)
        if path and f"tissue_{size}_scalef" in scales:
            with reading(path, SyntaxError), Image.open(seekable(path)) as image:
                images[size] = np.asarray(image.convert("RGB"))
    return images


def _read_positions(path: Path) -> Columns:
    def is_header(keys: set[str]) -> bool:
        return keys >= set(map(text.key, COLUMNS))

    if not ends_in(path, ".parquet") and not text.find_header(path, is_header):
        line = next(line for line in text.first_lines(path) if line.strip())
        separator = max(text.SEPARATORS, key=line.count)
        if len(cells := text.cells(line, separator)) == len(COLUMNS) and cells[1] in ("0", "1"):
            return read_rows(text.Layout(path, separator, COLUMNS, skipped=0))
    return read_columns(path, is_header, ", ".join(COLUMNS))


def _is_space_rangers(path: Path) -> bool:
    """Others give the name to a table with other columns. Space Ranger 1 wrote no header."""
    return not holds_coordinates(path) or with_columns(*COLUMNS)(path)


PLATFORM = Platform(COUNTS, "|".join(POSITIONS), read_visium, _is_space_rangers)
