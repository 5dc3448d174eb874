"""Each section's images, scale factors and metadata in `uns["spatial"]`, in one form."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from anndata import AnnData

PARTS = ("images", "scalefactors", "metadata")


def section_entries(adata: AnnData, sections: Iterable[str]) -> dict[str, Mapping[str, Any]]:
    """An entry with all three parts for every section named; what is missing is empty.

    With one section and one entry, the entry's name does not matter.
    """
    names, entries = list(sections), stored_entries(adata)
    if len(names) == len(entries) == 1:
        entries = dict(zip(names, entries.values(), strict=True))
    return {name: _regular(entries.get(name, {})) for name in names}


def microns_per_unit(adata: AnnData, sections: Iterable[str]) -> dict[str, float] | None:
    """The scale of each section's coordinates, if all are known."""
    entries = section_entries(adata, sections)
    scales = {name: own["scalefactors"].get("microns_per_pixel") for name, own in entries.items()}
    return scales if all(scales.values()) else None


def stored_entries(adata: AnnData) -> dict[str, Mapping[str, Any]]:
    """The entries as they are, without the graph settings and flags that others keep there."""
    return {
        name: entry
        for name, entry in _filled(adata.uns.get("spatial")).items()
        if isinstance(entry, Mapping) and (not entry or any(part in entry for part in PARTS))
    }


def _regular(entry: Mapping[str, Any]) -> dict[str, Any]:
    images, factors, metadata = (_filled(entry.get(part)) for part in PARTS)
    # Old versions of squidpy wrote "hires_image". Some readers leave a path or {} for an image.
    images = {
        size.removesuffix("_image"): _channels_last(np.asarray(image))
        for size, image in images.items()
        if np.ndim(image) >= 2
    }
    factors = _filled({name: _number(value) for name, value in factors.items()})
    if "fullres" in images:  # CELLxGENE states no factor for it
        factors.setdefault("tissue_fullres_scalef", 1.0)
    return {**entry, "images": images, "scalefactors": factors, "metadata": metadata}


def _filled(part: object) -> dict[str, Any]:
    items = part.items() if isinstance(part, Mapping) else ()
    return {str(name): value for name, value in items if value is not None}


def _channels_last(image: np.ndarray) -> np.ndarray:
    """squidpy's containers hold (y, x, z, channels), and SpatialData (channels, y, x)."""
    if image.ndim == 4 and image.shape[2] == 1:
        return image[:, :, 0]
    if image.ndim == 3 and image.shape[0] <= 4 < image.shape[2]:
        return np.moveaxis(image, 0, -1)
    return image


def _number(value: Any) -> Any:
    """A float for one that came as text or, from R, as a vector; None for NaN. The rest stays."""
    try:
        number = float(np.asarray(value).item())
    except TypeError, ValueError:
        return value
    return None if np.isnan(number) else number
