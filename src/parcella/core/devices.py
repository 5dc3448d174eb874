"""Where a network runs."""

from collections.abc import Iterator
from contextlib import contextmanager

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


@contextmanager
def within_memory(task: str, remedy: str) -> Iterator[None]:
    """Say in one line what to do when a GPU runs out of memory."""
    try:
        yield
    except RuntimeError as error:
        # Only CUDA's allocator raises torch.OutOfMemoryError; the driver and mps use these words.
        if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
            raise
        raise InputError(
            f"The GPU ran out of memory while {task}: {remedy}, or use the device 'cpu'."
        ) from error


def multiplies_bfloat16(device: torch.device) -> bool:
    """Whether the device is a CPU with instructions for that; other CPUs would be slower."""
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
