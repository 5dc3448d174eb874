"""The largest input that is read. Sizes are checked from headers, before anything is allocated."""

from pathlib import Path

from parcella.core.errors import InputError

MAX_SPOTS = 100_000_000
MAX_GENES = 1_000_000
MAX_VALUES = 10_000_000_000
# Deflate packs at most 1,032 bytes into one, and four-byte counts can be written in fewer.
MAX_COMPRESSION = 5_000
ALWAYS_PLAUSIBLE_BYTES = 100_000_000


def check_size(path: Path, spots: int, genes: int, values: int = 0) -> None:
    """Refuse a matrix past the limits."""
    for size, limit, noun in (
        (spots, MAX_SPOTS, "spots"),
        (genes, MAX_GENES, "genes"),
        (values, MAX_VALUES, "stored values"),
    ):
        if not 0 <= size <= limit:
            raise InputError(f"{path}: it has {size:,} {noun}, and the limit is {limit:,}.")


def check_claim(path: Path, claimed_bytes: int) -> None:
    """Refuse a file whose header promises more data than a file of its size can hold."""
    size = path.stat().st_size
    if claimed_bytes > max(ALWAYS_PLAUSIBLE_BYTES, MAX_COMPRESSION * size):
        raise InputError(
            f"{path}: it is damaged: its header claims {claimed_bytes:,} bytes of data, "
            f"but the file has {size:,}."
        )
