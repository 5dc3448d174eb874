"""Spots to leave out, from regions drawn in QuPath or from a list."""

from pathlib import Path

import numpy as np
import shapely
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.pixels import to_pixels
from parcella.core.arrays import Floats, Mask
from parcella.core.errors import InputError
from parcella.core.ids import among
from parcella.io.exports.by_section import one_section
from parcella.io.files import is_table, naming
from parcella.io.geojson import read_shapes
from parcella.io.guides.escapes import unescaped
from parcella.io.tables.headed import read_columns


def polygon_mask(
    adata: AnnData,
    path: str | Path,
    section: str | None = None,
    *,
    library_key: str | None = None,
    spatial_key: str = "spatial",
) -> Mask:
    """Mask the spots that lie inside regions drawn in QuPath.

    Parameters
    ----------
    adata
        Spots with coordinates.
    path
        A GeoJSON file. Its regions are in pixels of the full-resolution image, as QuPath exports
        them, or in the units of the coordinates if there is no image.
    section
        The section that was drawn on, if there are several.
    library_key
        The column of `obs` that names the sections; by default "section".
    spatial_key
        The entry of `obsm` that holds the coordinates.

    Returns
    -------
    True for each spot to keep, which is each spot outside all the regions.

    Examples
    --------
    >>> adata.obs["keep"] = parcella.biology.polygon_mask(adata, "folds.geojson")
    >>> parcella.find_domains(adata, mask="keep")
    """
    sections = inputs.sections(adata, library_key)
    with naming(path):
        section = one_section(list(sections.categories), section)
    rows = np.flatnonzero(sections == section)
    pixels = to_pixels(adata, section, inputs.coordinates(adata, spatial_key)[rows])
    regions = _regions(Path(path))
    if not (inside := covered(regions, pixels)).any():
        spans = np.round([regions.bounds, (*pixels.min(axis=0), *pixels.max(axis=0))]).tolist()
        raise InputError(
            f"The regions of {path} cover no spot: they span {spans[0]} and the spots {spans[1]}. "
            "Draw them on the full-resolution image."
        )
    keep = np.ones(adata.n_obs, dtype=bool)
    keep[rows[inside]] = False
    return keep


def covered(region: shapely.Geometry, points: Floats) -> Mask:
    """The points inside a region or on its edge."""
    shapely.prepare(region)
    return shapely.intersects_xy(region, *points.T)


def mask_from_file(
    adata: AnnData, path: Path, section: str | None = None, *, library_key: str | None = None
) -> Mask:
    """As `polygon_mask`. The file may also be a table whose column `spot` lists `obs_names`."""
    if not is_table(path):
        return polygon_mask(adata, path, section, library_key=library_key)
    if section is not None:
        raise InputError(f"{path}: a table names its spots, so give it without a section.")
    table = read_columns(path, lambda keys: "spot" in keys, "a column 'spot'")
    listed = table.text(str(table.name("spot"))).to_pandas().dropna().map(unescaped)
    if len(unknown := listed[~among(listed, adata.obs_names)]):
        raise InputError(
            f"{path}: {len(unknown):,} of its ids, such as {unknown.iloc[0]!r}, are no spots; the "
            f"spots have ids such as {adata.obs_names[0]!r}."
        )
    return ~among(adata.obs_names, listed)


def _regions(path: Path) -> shapely.Geometry:
    areas = [shape for shape in read_shapes(path)[0] if shapely.get_dimensions(shape) == 2]
    if not areas:
        raise InputError(f"{path} holds no polygon.")
    return shapely.union_all(areas)
