"""Attach the user's own image to a section, with a small copy of it for figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData

from parcella.adapters.entries import section_entries, stored_entries
from parcella.adapters.pixels import as_affine, transformed
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.histology.slides import Slide, open_slide
from parcella.io.assemble import state
from parcella.io.files import naming
from parcella.io.image_alignment import ImageScale, alignment_beside, stated_scale
from parcella.io.image_preview import add_preview

#: A scale agrees with an alignment file if it moves no spot by more pixels than this.
AGREEING_PIXELS = 5


def attach_image(adata: AnnData, name: str, path: Path, given: ImageScale | None) -> None:
    """`given` is `read`'s `image_scale`; by default the coordinates are the image's pixels."""
    entries = stored_entries(adata) or {name: {}}
    if len(entries) > 1:
        raise InputError(f"{path}: one image cannot belong to all of {list(entries)}.")
    entry = section_entries(adata, [name])[name]
    metadata, points = entry["metadata"], np.asarray(adata.obsm["spatial"])[:, :2]
    with open_slide(path) as slide, naming(path):
        scale, found = _choose_scale(path, given, entry, points)
        _require_inside(slide, scale, points)
        if "source_image_scalef" in metadata:  # that image's preview goes with it
            for size in "hires", "shifted":
                entry["images"].pop(size, None)
        if "hires" not in entry["images"]:
            add_preview(entry, slide, scale, points)
    metadata |= {"source_image_path": str(path.resolve()), "source_image_scalef": scale}
    adata.uns["spatial"] = {name: entry}
    if found:
        sentence = (
            f"The image {path.name} was placed by Xenium's alignment file {found.name}, which "
            "lies beside it. Give a matrix as image_scale (--image-scale) to overrule that."
        )
        state(adata, sentence)


def _choose_scale(
    image: Path, given: ImageScale | None, entry: Mapping[str, Any], points: Floats
) -> tuple[float | Floats, Path | None]:
    """A number or a matrix, and the alignment file that it came from unasked."""
    stated = None if given is None else stated_scale(given, entry)
    if isinstance(stated, np.ndarray):
        return stated, None
    files = alignment_beside(image, entry)
    if len(files) > 1:
        raise InputError(
            f"any of {[file.name for file in files]} may be its alignment. Name one as "
            "image_scale (--image-scale)."
        )
    if not files:
        if stated is None and entry["scalefactors"].get("microns_per_pixel") == 1:
            raise InputError(
                "the coordinates are in µm, so give the image's pixels per µm, or its alignment "
                "file, as image_scale (--image-scale)."
            )
        return stated or 1.0, None
    aligned = stated_scale(files[0], entry)
    if stated is None:
        return aligned, files[0]
    gap = np.linalg.norm(transformed(points, as_affine(aligned)) - points * stated, axis=1).max()
    if gap > AGREEING_PIXELS:
        raise InputError(
            f"a scale of {stated:g} puts spots up to {gap:.0f} pixels from where its alignment "
            f"file {files[0].name} puts them. Leave image_scale (--image-scale) out to use that "
            "file, or give a matrix to overrule it."
        )
    return stated, None


def _require_inside(slide: Slide, scale: float | Floats, points: Floats) -> None:
    pixels = transformed(points, as_affine(scale))
    if ((pixels >= 0) & (pixels <= (slide.width, slide.height))).all(axis=1).mean() < 0.5:
        how = f"at a scale of {scale:g}" if isinstance(scale, float) else "by that matrix"
        raise InputError(
            f"{how}, most spots lie outside its {slide.width} × {slide.height} pixels. As "
            "image_scale (--image-scale), give its pixels per unit of the coordinates, a matrix "
            "from the coordinates to its pixels, or the path of Xenium's alignment file."
        )
