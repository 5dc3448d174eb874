"""Spots to leave out, from regions drawn in QuPath."""

from pathlib import Path

import numpy as np
import shapely
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.pixels import to_pixels
from parcella.core.arrays import Mask
from parcella.core.errors import InputError
from parcella.io.exports.by_section import one_section
from parcella.io.files import naming
from parcella.io.geojson import read_shapes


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
    x, y = to_pixels(adata, section, inputs.coordinates(adata, spatial_key)[rows]).T
    regions = _regions(Path(path))
    shapely.prepare(regions)
    covered = shapely.intersects_xy(regions, x, y)
    if not covered.any():
        spans = np.round([regions.bounds, (x.min(), y.min(), x.max(), y.max())]).tolist()
        raise InputError(
            f"The regions of {path} cover no spot: they span {spans[0]} and the spots {spans[1]}. "
            "Draw them on the full-resolution image."
        )
    keep = np.ones(adata.n_obs, dtype=bool)
    keep[rows[covered]] = False
    return keep


def _regions(path: Path) -> shapely.Geometry:
    areas = [shape for shape in read_shapes(path)[0] if shapely.get_dimensions(shape) == 2]
    if not areas:
        raise InputError(f"{path} holds no polygon.")
    return shapely.union_all(areas)
