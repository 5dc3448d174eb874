"""Where a section's coordinates lie in its image."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.entries import section_entries
from parcella.adapters.schema import SECTION_KEY
from parcella.core.arrays import Floats


def to_pixels(adata: AnnData, section: str, coordinates: Floats) -> Floats:
    """Where points lie in the image that the user gave, else in the vendor's full-size one."""
    names = {section, *map(str, pd.unique(adata.obs.get(SECTION_KEY, pd.Series())))}
    return in_pixels(section_entries(adata, names)[section], coordinates)


def in_pixels(entry: Mapping[str, Any], coordinates: Floats) -> Floats:
    metadata = entry.get("metadata", {})
    if "source_image_scalef" in metadata:
        return coordinates[:, :2] * metadata["source_image_scalef"]
    transform = np.asarray(metadata.get("to_pixels", np.eye(2, 3)))
    return coordinates[:, :2] @ transform[:, :2].T + transform[:, 2]
