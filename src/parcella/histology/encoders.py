"""Networks that turn patches into features: a `transformers` model, or the user's callable."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from math import ceil, isqrt
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from parcella.core.errors import InputError
from parcella.histology.settings import ImageSettings
from parcella.histology.slides import Pixels

USUAL_SIZE = 224
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Encoder(nn.Module):
    """From RGB in 0..1, (patches, 3, side, side), to (patches, features)."""

    def __init__(self, network: Callable[..., Any]) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        return torch.as_tensor(self.network(images.contiguous())).float()

    def side_for(self, pixels: float) -> int:
        """The side at which to show `pixels` of detail. A callable takes only its full size."""
        return USUAL_SIZE

    def batch_size(self, side: int) -> int:
        """Enough patches to fill the matrix kernels, and few enough to stay in a CPU's cache."""
        return 16


class Pretrained(Encoder):
    """A `transformers` vision model: its class token, or else its pooled feature map."""

    network: Any
    mean: Tensor
    std: Tensor

    def __init__(self, network: Any, processing: dict[str, Any]) -> None:
        super().__init__(network)
        for name, usual in (("mean", IMAGENET_MEAN), ("std", IMAGENET_STD)):
            values = torch.tensor(processing.get(f"image_{name}") or usual)
            self.register_buffer(name, values.reshape(-1, 1, 1))
        size = processing.get("crop_size") or processing.get("size") or USUAL_SIZE
        self.size: int = min(filter(None, size.values())) if isinstance(size, dict) else size
        accepted = inspect.signature(network.forward).parameters
        self.options = {name: True for name in ["interpolate_pos_encoding"] if name in accepted}
        with torch.no_grad():
            states = self._outputs(torch.zeros(1, 3, self.size, self.size)).last_hidden_state
        # A square image gives a square grid of tokens, so any token beyond it is a class token.
        self.has_class_token = states.ndim == 3 and isqrt(states.shape[1]) ** 2 < states.shape[1]
        token = getattr(network.config, "patch_size", None)
        # Hierarchical networks reduce an image 32 times, whatever their first step.
        self.stride: int = token if self.has_class_token and isinstance(token, int) else 32

    def forward(self, images: Tensor) -> Tensor:
        output = self._outputs(images)
        if self.has_class_token:
            return output.last_hidden_state[:, 0]
        if (pooled := output.get("pooler_output")) is not None:
            return pooled.flatten(1)
        states = output.last_hidden_state
        return states.mean(1 if states.ndim == 3 else (2, 3))

    def _outputs(self, images: Tensor) -> Any:
        return self.network(pixel_values=(images - self.mean) / self.std, **self.options)

    def side_for(self, pixels: float) -> int:
        """Twice the pixels there are, in whole tokens: enlarging further adds cost, not detail."""
        side = min(ceil(2 * pixels / self.stride) * self.stride, self.size)
        try:
            with torch.no_grad():
                if side < self.size:
                    self(self.mean.new_zeros(1, 3, side, side))
        except ValueError, RuntimeError:  # this architecture takes one size only
            return self.size
        return side

    def batch_size(self, side: int) -> int:
        cells = ceil(side / self.stride) ** 2
        return ceil(400 / (cells + 1) if self.has_class_token else 196 / cells)


def load_encoder(settings: ImageSettings) -> Encoder:
    """The frozen encoder, on the CPU. A torch module of the user's is copied, never changed."""
    given = settings.encoder
    if callable(given):
        encoder = Encoder(deepcopy(given) if isinstance(given, nn.Module) else given)
    else:
        encoder = _load_pretrained(settings.encoder_name)
    return encoder.eval().requires_grad_(False)


def as_images(patches: Pixels, device: torch.device) -> Tensor:
    """8-bit (patches, side, side, 3) as an encoder takes them."""
    return torch.from_numpy(patches).to(device).permute(0, 3, 1, 2) / 255


def _load_pretrained(name: str) -> Pretrained:
    from transformers import AutoModel, ImageProcessingMixin

    try:
        with _quiet_transformers():
            processing, _ = ImageProcessingMixin.get_image_processor_dict(name)
            network, loading = AutoModel.from_pretrained(
                name,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
    except (OSError, ValueError, ImportError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"The image encoder {name!r} could not be loaded ({str(error).splitlines()[0]}) "
            "Without a network, name a folder with its config.json, preprocessor_config.json and "
            "model.safetensors as the encoder, or go without the image (image=False, --no-image)."
        ) from error
    # A classifier's checkpoint has no pooling layer, and the class token does not need it.
    if missing := sorted(key for key in loading["missing_keys"] if "pooler" not in key):
        raise InputError(f"The image encoder {name!r} lacks weights, such as {missing[0]}.")
    vision = getattr(network, "vision_model", network)
    if vision.main_input_name != "pixel_values":
        raise InputError(f"The image encoder {name!r} is not a model of images.")
    return Pretrained(vision, processing)


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide its bars, which break ours, and its table of the unused classifier's weights."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
