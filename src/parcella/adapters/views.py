"""The measurements beside expression that a run uses, each with the reason why or why not."""

import logging
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.entries import section_entries
from parcella.adapters.images import Encoded, encoded_view
from parcella.adapters.schema import IMAGE_KEY
from parcella.core.arrays import Floats
from parcella.methods import Method


def gather_views(
    adata: AnnData,
    method: Method,
    image: bool | None,
    keys: str | Sequence[str],
    sections: pd.Categorical,
    points: Floats,
    seed: int,
    device: str | None,
) -> tuple[dict[str, Floats], dict[str, str], Encoded | None]:
    """The views by name, a sentence on each one considered, and image features to store."""
    views = {key: inputs.matrix(adata, key) for key in ([keys] if isinstance(keys, str) else keys)}
    reasons = dict.fromkeys(views, "Used: it was asked for.")
    if not method.takes_views:
        return {}, dict.fromkeys([*views, "image"], "Not used: the method's settings say so."), None
    if IMAGE_KEY in views:
        return views, reasons, None
    if image is None and not method.seeks_image:
        if IMAGE_KEY in adata.obsm or _has_image(adata, sections):
            reasons["image"] = "Not used: this method takes it only when asked to."
        return views, reasons, None
    encoded, reasons["image"] = encoded_view(
        adata,
        method.image,
        sections=sections,
        coordinates=points,
        wanted=image,
        device=device,
        random_state=seed,
    )
    return views | {"image": encoded.features} if encoded else views, reasons, encoded


def report_views(reasons: Mapping[str, str], unused: Iterable[str]) -> dict[str, str]:
    """Log and return the reasons, now that some views have turned out to be of no use."""
    final = {**reasons, **dict.fromkeys(unused, "Not used: it has no spatial pattern.")}
    for name, reason in final.items():
        logging.getLogger("parcella").info("View %r. %s", name, reason)
    return final


def _has_image(adata: AnnData, sections: pd.Categorical) -> bool:
    return any(
        entry.get("images") or "source_image_path" in entry.get("metadata", {})
        for entry in section_entries(adata, sections.categories).values()
    )
