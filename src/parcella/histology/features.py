"""From patches to features: choose the input size, tune if asked, and encode in batches."""

from collections.abc import Sequence

import numpy as np
import torch

from parcella.core.arrays import Floats
from parcella.core.devices import choose_device, within_memory
from parcella.core.errors import InputError
from parcella.core.progress import step, track
from parcella.histology.dino import tune
from parcella.histology.encoders import Encoder, as_images, load_encoder
from parcella.histology.patches import Patches, PatchSet
from parcella.histology.settings import ImageSettings

ACCELERATOR_BATCH_FACTOR = 8


def patch_features(
    sections: Sequence[Patches],
    settings: ImageSettings,
    device: str | torch.device | None,
    seed: int,
) -> Floats:
    """float32 (patches, features), one section after another."""
    with step("Loading the image encoder"):
        encoder = load_encoder(settings)
    if not list(encoder.parameters()):
        device = "cpu"  # a plain function decides for itself where it computes
    device = choose_device(device)
    # Every section is shown at the coarsest one's detail, lest sharpness tell the sections apart.
    detail = min(section.side for section in sections)
    patches = PatchSet(sections, settings.input_size or encoder.side_for(detail))
    with within_memory("encoding the image", "lower input_size or choose a smaller encoder"):
        encoder.to(device)
        if settings.tune:
            tune(encoder, patches, settings.dino, device, seed)
        return encode(encoder, patches, device)


@torch.inference_mode()
def encode(encoder: Encoder, patches: PatchSet, device: torch.device) -> Floats:
    """The features of every patch, with one batch of pixels in memory at a time."""
    size = encoder.batch_size(patches.size)
    size *= 1 if device.type == "cpu" else ACCELERATOR_BATCH_FACTOR
    batches = np.split(patches.reading_order(), range(size, len(patches), size))
    features = np.empty((0, 0), dtype=np.float32)
    for spots in track(batches, "Encoding the image"):
        batch = encoder(as_images(patches[spots], device)).cpu().numpy()
        if batch.ndim != 2 or len(batch) != len(spots) or not np.isfinite(batch).all():
            raise InputError(
                f"The image encoder must return finite (patches, features); for {len(spots)} "
                f"patches it returned {batch.shape} with {np.isfinite(batch).sum()} finite values."
            )
        if not features.size:
            features = np.empty((len(patches), batch.shape[1]), dtype=np.float32)
        features[spots] = batch
    return features
