"""Bioconductor's SpatialExperiment, and a SingleCellExperiment with x and y among its columns."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from PIL import ImageColor
from scipy import sparse

from parcella.adapters.schema import READ_INFERRED, SECTION_KEY
from parcella.core.errors import InputError
from parcella.io.stores.r_values import RValue

SAMPLE_KEY = "sample_id"
#: Space Ranger's pictures of its own checks.
NOT_HISTOLOGY = "detected", "aligned"


def is_experiment(value: RValue) -> bool:
    return bool(value["colData"] and value["assays"])


def read_experiment(experiment: RValue, assay: str | None) -> AnnData:
    assays = experiment["assays"]["data"].named
    if (
        name := assay or ("counts" if "counts" in assays else next(iter(assays), ""))
    ) not in assays:
        raise InputError(f"it has no assay {name!r}, only {list(assays)}.")
    obs = experiment["colData"].table.rename(index=str)
    adata = AnnData(sparse.csr_matrix(assays[name].spots_by_genes), obs, _genes(experiment))
    if assay is None and len(assays) > 1:
        said = f"Of the assays {list(assays)}, {name!r} is read. table_key names another."
        adata.uns[READ_INFERRED] = [said]
    hidden = experiment["int_colData"].named
    for key, reduced in hidden.get("reducedDims", RValue()).named.items():
        if reduced["dim"]:
            adata.obsm[key if key == "spatial" else f"X_{key.lower()}"] = reduced.array
    if (table := hidden.get("spatialCoords", RValue()).table).shape[1]:
        rows_first = "row" in str(table.columns[0]) and "col" in str(table.columns[-1])
        adata.obsm["spatial"] = table.to_numpy(np.float64)[:, :: -1 if rows_first else 1].copy()
    if SAMPLE_KEY in obs and obs[SAMPLE_KEY].nunique() > 1:
        adata.obs[SECTION_KEY] = pd.Categorical(obs[SAMPLE_KEY], obs[SAMPLE_KEY].unique())
    adata.uns["spatial"] = _entries(experiment["int_metadata"].named.get("imgData", RValue()))
    return adata


def _genes(experiment: RValue) -> pd.DataFrame:
    ranges = experiment["rowRanges"]
    names = ranges["partitioning"]["NAMES"] or ranges["ranges"]["NAMES"] or experiment["NAMES"]
    genes = (ranges or experiment)["elementMetadata"].table
    return genes.set_axis(names.vector) if names else genes.rename(index=str)


def _entries(pictures: RValue) -> dict[str, dict[str, Any]]:
    """Images that were loaded into the object. Of the others it holds only a path."""
    entries: dict[str, dict[str, Any]] = {}
    images = pictures.named.get("data", RValue()).elements
    for row, image in zip(pictures.table.itertuples(), images, strict=False):
        entry = entries.setdefault(row.sample_id, {"images": {}, "scalefactors": {}})
        if image["image"]["dim"] and row.scaleFactor > 0 and row.image_id not in NOT_HISTOLOGY:
            size = row.image_id if row.image_id in ("lowres", "fullres") else "hires"
            entry["images"][size] = _pixels(image["image"])
            entry["scalefactors"][f"tissue_{size}_scalef"] = row.scaleFactor
    return entries


def _pixels(raster: RValue) -> np.ndarray:
    """Unlike R's other matrices, a raster lists its colours row by row."""
    codes, colours = pd.factorize(raster.vector, use_na_sentinel=False)
    rgb = [ImageColor.getrgb(c if str(c).startswith("#") else "white")[:3] for c in colours]
    return np.array(rgb, np.uint8)[codes].reshape(*raster["dim"].vector, 3)
