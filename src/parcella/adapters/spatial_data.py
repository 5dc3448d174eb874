"""The table of a SpatialData object, and where its rows lie."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
from anndata import AnnData

from parcella.adapters import inputs
from parcella.core.arrays import Floats
from parcella.core.errors import InputError

if TYPE_CHECKING:
    from spatialdata import SpatialData


def spatial_table(
    sdata: SpatialData, table_key: str | None = None
) -> tuple[AnnData, Floats, str | None]:
    """A table, its coordinates, and the column that names its sections if it has several.

    Each element that the table annotates is a section. Nothing is copied or changed.
    """
    table = sdata.tables[choose_table(sdata.tables, table_key)]
    if has_own_coordinates(table):
        return table, inputs.coordinates(table), None
    if "spatialdata_attrs" not in table.uns:
        raise InputError("The table has no obsm['spatial'] and annotates no element.")
    from spatialdata import get_centroids
    from spatialdata.transformations import get_transformation

    link = table.uns["spatialdata_attrs"]
    regions = table.obs.groupby(link["region_key"], observed=True).indices
    if missing := [region for region in regions if region not in sdata]:
        raise InputError(f"The table annotates {missing}, which the SpatialData does not hold.")
    systems = {region: list(get_transformation(sdata[region], get_all=True)) for region in regions}
    shared = set.intersection(*map(set, systems.values()))
    coordinates = np.empty((table.n_obs, 2))
    for region, rows in regions.items():
        system = "global" if "global" in shared else min(shared or systems[region])
        centroids = get_centroids(sdata[region], coordinate_system=system).compute()
        instances = table.obs[link["instance_key"]].to_numpy()[rows]
        coordinates[rows] = centroids[["x", "y"]].reindex(instances).to_numpy()
        if lacking := np.isnan(coordinates[rows]).any(axis=1).sum():
            raise InputError(f"{lacking} rows of the table have no instance in {region!r}.")
    return table, coordinates, link["region_key"] if len(regions) > 1 else None


def has_own_coordinates(table: AnnData) -> bool:
    """With several elements, `obsm["spatial"]` may be local to each, as for CosMx fields."""
    link = table.uns.get("spatialdata_attrs")
    return "spatial" in table.obsm and (not link or table.obs[link["region_key"]].nunique() == 1)


def choose_table(names: Collection[str], table_key: str | None) -> str:
    if table_key is None and len(names) == 1:
        return next(iter(names))
    if table_key is None or table_key not in names:
        raise InputError(f"Choose one of the tables {sorted(names)} with table_key (--table-key).")
    return table_key
