"""Image features for an AnnData: whether to use each section's image, and reuse of the result."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.pixels import transformed
from parcella.adapters.schema import IMAGE_KEY, IMAGE_RECORD
from parcella.adapters.section_images import SectionImage, encoding_digest, section_images
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.histology import ImageSettings
from parcella.histology.patches import Patches
from parcella.histology.slides import open_slide
from parcella.histology.tile_cache import TileCache
from parcella.histology.usefulness import RESOLVING_PIXELS, shows_tissue

if TYPE_CHECKING:
    import torch

NO_IMAGE = "there is no image with a scale factor in uns['spatial']"


@dataclass(frozen=True)
class Encoded:
    """Image features that wait to be stored, so that a run that fails changes nothing."""

    features: Floats
    #: None for the user's own features, which are in their place already.
    record: dict[str, Any] | None = None

    def store(self, adata: AnnData, key: str = IMAGE_KEY) -> None:
        if self.record is not None:
            adata.obsm[key] = self.features
            adata.uns[IMAGE_RECORD] = {**adata.uns.get(IMAGE_RECORD, {}), key: self.record}


def image_features(
    adata: AnnData,
    settings: ImageSettings | None = None,
    *,
    key_added: str = IMAGE_KEY,
    library_key: str | None = None,
    spatial_key: str = "spatial",
    device: "str | torch.device | None" = None,
    random_state: int = 0,
    copy: bool = False,
) -> AnnData | None:
    """Encode the patch of the tissue image around each spot into `obsm[key_added]`.

    The best image in `uns["spatial"]` is used, however coarse. Spots of a section without one
    get rows of zeros. Features already computed from the same inputs and settings are kept.

    Parameters
    ----------
    adata
        One section or several, with images in `uns["spatial"]` as `read` leaves them.
    settings
        The encoder and the patch size; by default a frozen ViT-B/32 on two spot diameters.
    key_added
        The key of `obsm` that gets the features. `find_domains` looks under the default one.
    library_key
        The column of `obs` that names the sections; by default `"section"`, if it is there.
    spatial_key
        The key of `obsm` that holds the coordinates.
    device
        Where the encoder runs, such as `"cpu"` or `"cuda"`; by default CUDA when present.
    random_state
        Seeds the tuning. A frozen encoder does not depend on it.
    copy
        Return a changed copy, and leave `adata` as it is.

    Returns
    -------
    Nothing, or the copy. The features are stored in `obsm[key_added]`, a row for each spot, and
    the settings that made them in `uns["image_features"][key_added]`.

    Examples
    --------
    >>> parcella.image_features(adata, parcella.ImageSettings(encoder="facebook/dinov2-small"))
    >>> adata.obsm["X_image"].shape
    (3673, 384)
    """
    sections = inputs.sections(adata, library_key)
    images = section_images(adata, sections, inputs.coordinates(adata, spatial_key))
    if not images:
        raise InputError(f"Image features cannot be made: {NO_IMAGE}.")
    encoded = _encode(adata, key_added, images, settings or ImageSettings(), device, random_state)
    adata = adata.to_memory(copy=True) if copy else adata
    encoded.store(adata, key_added)
    return adata if copy else None


def encoded_view(
    adata: AnnData,
    settings: ImageSettings,
    *,
    sections: pd.Categorical,
    coordinates: Floats,
    wanted: bool | None,
    device: str | torch.device | None,
    random_state: int,
) -> tuple[Encoded | None, str]:
    """The features of a method's image view, or None, and a sentence that says why.

    With `wanted=None` a section's image is used if it resolves tissue within a spot. Spots of
    the other sections get rows of zeros.
    """
    if wanted is not None and not wanted:
        return None, "Not used: it was switched off."
    images = section_images(adata, sections, coordinates)
    if IMAGE_KEY in adata.obsm and not (images and _own_record(adata, IMAGE_KEY)):
        given = inputs.matrix(adata, IMAGE_KEY).astype(np.float32, copy=False)
        return Encoded(given), f"Used: the features that were given in obsm[{IMAGE_KEY!r}]."
    if not images:
        if wanted:
            raise InputError(f"The image was asked for, but {NO_IMAGE}.")
        return None, "Not used: there is no image."

    faults = {image.name: None if wanted else _fault(image, settings) for image in images}
    used = [image for image in images if faults[image.name] is None]
    left_out: dict[str, list[str]] = {}
    for name in sections.categories:
        if fault := faults.get(name, "there is no image"):
            left_out.setdefault(fault, []).append(name)
    several = len(sections.categories) > 1
    why_not = "; ".join(
        f"in {', '.join(names)} {fault}" if several else fault for fault, names in left_out.items()
    )
    if not used:
        return None, f"Not used: {why_not}."
    encoded = _encode(adata, IMAGE_KEY, used, settings, device, random_state)
    reason = (
        f"Used: {'it was asked for' if wanted else 'it resolves tissue within a spot'}, with "
        f"{min(image.spot_pixels for image in used):.0f} pixels across one, encoded by "
        f"{settings.encoder_name}{' after DINO tuning' if settings.tune else ''}."
    )
    return encoded, f"{reason} But {why_not}." if why_not else reason


def _fault(image: SectionImage, settings: ImageSettings) -> str | None:
    if image.spot_pixels < RESOLVING_PIXELS:
        return (
            f"the image has {int(image.spot_pixels)} pixels across a spot, "
            f"and resolving tissue takes {RESOLVING_PIXELS}"
        )
    with ExitStack() as files:
        if not shows_tissue(_patches(image, settings, files, TileCache())):
            return "the image is blank or noise under the spots"
    return None


def _patches(
    image: SectionImage, settings: ImageSettings, files: ExitStack, cache: TileCache
) -> Patches:
    side = image.patch_pixels(settings)
    try:
        slide = files.enter_context(open_slide(image.source, cache))
        return Patches(slide, transformed(image.points, image.matrix), side)
    except InputError as error:
        if image.name == inputs.SINGLE_SECTION:
            raise
        raise InputError(f"Section {image.name!r}: {error}") from error


def _encode(
    adata: AnnData,
    key: str,
    images: list[SectionImage],
    settings: ImageSettings,
    device: str | torch.device | None,
    seed: int,
) -> Encoded:
    # Nothing tells whether a callable is the one that was used before.
    current = "" if callable(settings.encoder) else encoding_digest(images, settings, seed)
    if current and (record := _own_record(adata, key)).get("fingerprint") == current:
        logging.getLogger("parcella").info("Reusing the image features in obsm[%r].", key)
        return Encoded(np.array(adata.obsm[key]), record)
    with ExitStack() as files:
        cache = TileCache()
        patches = [_patches(image, settings, files, cache) for image in images]
        from parcella.histology.features import patch_features

        encoded = patch_features(patches, settings, device, seed)
    features = np.zeros((adata.n_obs, encoded.shape[1]), dtype=np.float32)
    features[np.concatenate([image.rows for image in images])] = encoded
    contents = {"n_spots": adata.n_obs, "checksum": _checksum(features)}
    return Encoded(features, {"params": settings.record(), "fingerprint": current} | contents)


def _own_record(adata: AnnData, key: str) -> dict[str, Any]:
    """The record of `obsm[key]`; empty if Parcella did not make what is there now."""
    record = adata.uns.get(IMAGE_RECORD, {}).get(key, {}) if key in adata.obsm else {}
    # A subset has another checksum, and is still Parcella's.
    whole = record.get("n_spots") == adata.n_obs
    return {} if whole and record["checksum"] != _checksum(inputs.matrix(adata, key)) else record


def _checksum(features: Floats) -> int:
    """The same in any order of the spots."""
    return int(features.astype(np.float32, copy=False).view(np.int32).sum(dtype=np.int64))
