"""The shapes of a GeoJSON file, as QuPath writes it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from parcella.core.errors import InputError


def read_shapes(path: Path) -> tuple[np.ndarray, list[str | None]]:
    """Each feature's geometry, and its class or else its name."""
    try:
        content = json.loads(path.read_bytes())
        # QuPath writes a feature collection, a bare list of features, or a single feature.
        items = content if isinstance(content, list) else content.get("features", [content])
        items = [item for item in items if item.get("geometry", item) is not None]
        texts = np.array([json.dumps(item.get("geometry", item)) for item in items], object)
        shapes = shapely.make_valid(shapely.from_geojson(texts))
        return shapes, [_name(item.get("properties") or {}) for item in items]
    except (OSError, ValueError, TypeError, AttributeError, shapely.GEOSException) as error:
        raise InputError(f"{path} cannot be read as GeoJSON: {error}") from error


def _name(properties: dict[str, Any]) -> str | None:
    kind = properties.get("classification") or {}
    if isinstance(kind, str):
        return kind
    # A derived class, such as "Tumor: Positive", is written as the list of its parts.
    name = kind.get("name") or ": ".join(kind.get("names", ())) or properties.get("name")
    return None if name is None else str(name)
