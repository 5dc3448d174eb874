"""How patches of a tissue image become features."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from math import inf
from typing import Any, Literal

from parcella.core.errors import InputError

VIT_B32 = "google/vit-base-patch32-224-in21k"
RESNET_50 = "microsoft/resnet-50"
PATCH_UNITS = ("spots", "microns", "pixels")


@dataclass(frozen=True, kw_only=True)
class DINO:
    """Self-distillation on the sections' own patches (Caron et al. 2021), with GCAST's values.

    A student network learns to describe small crops of a patch as a teacher network describes
    large ones. The teacher is a slowly moving average of the student, and gives the features.

    Parameters
    ----------
    epochs, batch_size
        The number of passes over all patches, and the number of patches in one step.
    learning_rate, weight_decay
        The student's highest learning rate, and how strongly its weights are pulled to zero.
    local_crops
        The number of small crops of each patch, beside the two large ones.
    prototypes
        The number of classes over which both networks spread their output.
    student_temperature, teacher_temperature
        How sharp each network's output is; lower is sharper.
    teacher_momentum
        The share of the teacher's weights that stays at each step. The student gives the rest.
    centre_momentum
        The same for the running mean that is subtracted from the teacher's output.

    Examples
    --------
    >>> parcella.ImageSettings(tune=True, dino=parcella.histology.DINO(epochs=3))
    """

    epochs: int = 10
    batch_size: int = 32
    learning_rate: float = 0.003
    weight_decay: float = 1e-4
    local_crops: int = 6
    prototypes: int = 1024
    student_temperature: float = 0.1
    teacher_temperature: float = 0.04
    teacher_momentum: float = 0.996
    centre_momentum: float = 0.9

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if name.endswith("momentum") and not 0 <= value <= 1:
                raise InputError(f"DINO's {name} must be between 0 and 1, not {value}.")
            may_be_zero = name.endswith(("momentum", "decay", "crops"))
            if not (0 < value < inf or (value == 0 and may_be_zero)):
                raise InputError(f"DINO's {name} must be positive, not {value}.")


@dataclass(frozen=True, kw_only=True)
class ImageSettings:
    """The encoder, and the patch of the image that it sees for each spot.

    Parameters
    ----------
    encoder
        The hub name or local folder of a `transformers` vision model, or any callable from a
        float32 tensor (patches, 3, side, side) of RGB values in 0..1 to (patches, features).
    patch_size, patch_unit
        The side of a patch: in spot diameters (`"spots"`), `"microns"`, or full-resolution
        `"pixels"`, which are the units of the coordinates.
    input_size
        The side in pixels at which the encoder sees a patch. By default a callable gets 224; a
        `transformers` model gets its own size, or less when the patch holds fewer pixels.
    tune, dino
        Whether, and how, to tune the encoder on the patches first.

    Examples
    --------
    >>> parcella.ImageSettings(encoder="models/pathology", patch_size=112, patch_unit="microns")
    """

    encoder: str | os.PathLike[str] | Callable[[Any], Any] = VIT_B32
    patch_size: float = 2.0
    patch_unit: Literal["spots", "microns", "pixels"] = "spots"
    input_size: int | None = None
    tune: bool = False
    dino: DINO = DINO()

    def __post_init__(self) -> None:
        if self.patch_unit not in PATCH_UNITS:
            raise InputError(f"patch_unit must be one of {PATCH_UNITS}, not {self.patch_unit!r}.")
        if not 0 < self.patch_size < inf:
            raise InputError(f"patch_size must be positive, not {self.patch_size}.")
        if self.input_size is not None and self.input_size < 1:
            raise InputError(f"input_size must be positive, not {self.input_size}.")

    @property
    def encoder_name(self) -> str:
        if callable(self.encoder):
            return getattr(self.encoder, "__name__", type(self.encoder).__name__)
        return os.fspath(self.encoder)

    def record(self) -> dict[str, Any]:
        """The settings in effect, as plain values that survive in `uns`."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values |= {"encoder": self.encoder_name, "dino": asdict(self.dino) if self.tune else None}
        return {name: value for name, value in values.items() if value is not None}
