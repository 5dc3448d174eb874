"""Attach the user's own image to a section, with a small copy of it for figures."""

from pathlib import Path

import numpy as np
from anndata import AnnData

from parcella.adapters.entries import section_entries, stored_entries
from parcella.core.errors import InputError
from parcella.histology.slides import open_slide

PREVIEW_SIDE = 2000


def attach_image(adata: AnnData, name: str, path: Path, scale: float | None) -> None:
    """`scale` is the image's pixels per unit of the coordinates; by default they are its pixels."""
    entries = stored_entries(adata) or {name: {}}
    if len(entries) > 1:
        raise InputError(f"{path}: one image cannot belong to all of {list(entries)}.")
    entry = section_entries(adata, [name])[name]
    metadata, factors = entry["metadata"], entry["scalefactors"]
    if scale is None and factors.get("microns_per_pixel") == 1:
        raise InputError(f"{path}: the coordinates are in µm, so give the image's pixels per µm.")
    scale = 1.0 if scale is None else scale
    if not 0 < scale < np.inf:
        raise InputError(f"{path}: its scale must be a positive number, not {scale}.")
    with open_slide(path) as slide:
        pixels = adata.obsm["spatial"][:, :2] * scale
        if ((pixels >= 0) & (pixels <= (slide.width, slide.height))).all(axis=1).mean() < 0.5:
            raise InputError(
                f"{path}: at a scale of {scale:g}, most spots lie outside its {slide.width} × "
                f"{slide.height} pixels. Give its pixels per unit of the coordinates as "
                "image_scale (--image-scale)."
            )
        if "hires" not in entry["images"]:
            entry["images"]["hires"], shrink = slide.preview(PREVIEW_SIDE)
            factors["tissue_hires_scalef"] = scale * shrink
    metadata |= {"source_image_path": str(path.resolve()), "source_image_scalef": scale}
    adata.uns["spatial"] = {name: entry}
