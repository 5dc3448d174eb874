"""Where a network runs."""

import torch

from parcella.core.errors import InputError


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, which must exist; by default CUDA when present, else the CPU."""
    try:
        return torch.empty(
            0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {name!r} cannot be used: {reason}") from error
