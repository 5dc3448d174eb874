"""Seurat objects of versions 3 to 5: an assay's counts, at the places that its images give."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.adapters.schema import READ_INFERRED, SECTION_KEY
from parcella.core.errors import InputError
from parcella.core.ids import among
from parcella.io.stores.r_values import RValue

LAYERS = "counts", "data", "scale.data"
#: Space Ranger's small image has 600 pixels a side, and the large one 2,000 or more.
LARGEST_LOWRES_SIDE = 1200


def is_seurat(value: RValue) -> bool:
    return bool(value["meta.data"] and value["assays"])


def read_seurat(seurat: RValue, assay: str | None) -> AnnData:
    assays, images = seurat["assays"].named, seurat["images"].named
    name = _assay_name(seurat, assay)
    adata = _counts(assays[name])
    adata.obs = seurat["meta.data"].table.reindex(adata.obs_names)
    said = []
    if assay is None and len(assays) > 1:
        said.append(f"Of the assays {list(assays)}, {name!r} is read. table_key names another.")
    for key, reduction in seurat["reductions"].named.items():
        if among(adata.obs_names, (table := reduction["cell.embeddings"].table).index).all():
            key = key if key == "spatial" else f"X_{key}"
            adata.obsm[key] = table.loc[adata.obs_names].to_numpy()
    if places := _places(images, adata.obs_names):
        table = pd.concat(places.values())
        if unplaced := adata.n_obs - len(table):
            said.append(f"{unplaced:,} cells are in none of the object's images and are left out.")
            adata = adata[among(adata.obs_names, table.index)].copy()
        rows = table.index.get_indexer(adata.obs_names)
        adata.obsm["spatial"] = table.to_numpy(np.float64)[rows]
        if len(places) > 1:
            codes = np.repeat(range(len(places)), list(map(len, places.values())))
            adata.obs[SECTION_KEY] = pd.Categorical.from_codes(codes[rows], list(places))
        adata.uns["spatial"] = {key: _entry(images[key]) for key in places}
    adata.uns[READ_INFERRED] = said
    return adata


def _assay_name(seurat: RValue, wanted: str | None) -> str:
    """By default that of the images, for the active one is often SCTransform's or integrated."""
    assays, active = list(seurat["assays"].named), seurat["active.assay"].first
    if wanted is not None and wanted not in assays:
        raise InputError(f"it has no assay {wanted!r}, only {assays}.")
    of_images = [image["assay"].first for image in seurat["images"].named.values()]
    preferred = [wanted, *sorted(of_images, key=lambda name: name != active), "Spatial", "RNA"]
    return next(name for name in (*preferred, active, *assays) if name in assays)


def _counts(assay: RValue) -> AnnData:
    """The least processed layer. Version 5 may have split it by sample."""
    layers = assay["layers"].named or {name: assay[name] for name in LAYERS}
    filled = [name for name, layer in layers.items() if (layer["Dim"] or layer["dim"]).first != 0]
    kinds = ([name for name in filled if f"{name}.".startswith(f"{kind}.")] for kind in LAYERS)
    if not (names := next(filter(None, kinds), None)):
        raise InputError(f"its assay has no counts, only the layers {filled}.")
    if not assay["layers"]:
        return _annotated(layers[names[0]].spots_by_genes, *layers[names[0]].dimnames[::-1])
    has_cell, has_gene = assay["cells"].table, assay["features"].table
    genes = has_gene.index[has_gene[names].any(axis=1)]
    blocks, cells = [], []
    for name in names[:1] if names[0] in LAYERS else names:
        block = layers[name].spots_by_genes
        columns = genes.get_indexer(has_gene.index[has_gene[name]]).astype(block.indices.dtype)
        parts = block.data, columns[block.indices], block.indptr
        blocks.append(sparse.csr_array(parts, (block.shape[0], len(genes))))
        cells += list(has_cell.index[has_cell[name]])
    return _annotated(sparse.vstack(blocks, format="csr"), cells, genes)


def _annotated(counts: Any, cells: Any, genes: Any) -> AnnData:
    return AnnData(sparse.csr_matrix(counts), pd.DataFrame(index=cells), pd.DataFrame(index=genes))


def _places(images: dict[str, RValue], cells: pd.Index) -> dict[str, pd.DataFrame]:
    """The x and y of the cells in each image. A crop of a larger image is no section."""
    tables = {name: _positions(image) for name, image in images.items()}
    tables = {name: table[among(table.index, cells)] for name, table in tables.items()}
    kept, placed = set(), set[str]()
    for name, table in sorted(tables.items(), key=lambda item: -len(item[1])):
        if len(table) and placed.isdisjoint(table.index):
            kept.add(name)
            placed.update(table.index)
    return {
        name: table.set_axis(["x", "y"], axis=1) for name, table in tables.items() if name in kept
    }


def _positions(image: RValue) -> pd.DataFrame:
    if image["coordinates"]:  # VisiumV1, SlideSeq and STARmap
        table = image["coordinates"].table
        axes = next((xy for xy in (["imagecol", "imagerow"], ["x", "y"]) if xy[0] in table), None)
        return table[axes] if axes else table.iloc[:, :2]
    boundaries = sorted(image["boundaries"].elements, key=lambda each: each.kind != "Centroids")
    if not boundaries:
        return pd.DataFrame()
    if (cells := boundaries[0]).kind == "Centroids":
        table = pd.DataFrame(cells["coords"].array[:, :2], cells["cells"].vector)
    elif polygons := cells["polygons"].elements:
        centres = [polygon["labpt"].vector for polygon in polygons]
        table = pd.DataFrame(centres, [polygon["ID"].first for polygon in polygons])
    else:
        table = cells["sf.data"].table.groupby("cell", observed=True)[["x", "y"]].mean()
    # Before Seurat recorded the orientation, it kept a Visium image's rows as x.
    swapped = image.kind == "VisiumV2" and image["coords_x_orientation"].first != "horizontal"
    return table.iloc[:, ::-1] if swapped else table


def _entry(image: RValue) -> dict[str, Any]:
    given = {name: value.first for name, value in image["scale.factors"].named.items()}
    factors = {
        f"tissue_{size}_scalef": given[size] for size in ("lowres", "hires") if given.get(size)
    }
    # Seurat 3 and 4 put a scale factor, below 1, in the place of the diameter.
    if (given.get("spot") or 0) > 1:
        factors["spot_diameter_fullres"] = given["spot"]
    images = {}
    if len(image["image"].vector):
        picture = np.rint(255 * image["image"].array.clip(0, 1)).astype(np.uint8)
        images["hires" if max(picture.shape) > LARGEST_LOWRES_SIDE else "lowres"] = picture
    return {"images": images, "scalefactors": factors}
