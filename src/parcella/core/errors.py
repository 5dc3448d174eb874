"""The error that Parcella raises for input it cannot use, and the checks of settings."""

from collections.abc import Collection
from math import inf
from numbers import Integral


class InputError(ValueError):
    """Input or settings that cannot be used. The message is one line and names the cause."""


def require_choice(name: str, value: object, choices: Collection[str]) -> None:
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def require_positive(settings: object, *names: str, or_zero: bool = False) -> None:
    """Check the named fields of a settings object; None passes."""
    for name in names:
        value = getattr(settings, name)
        if not (value is None or 0 < value < inf or (or_zero and value == 0)):
            wanted = "zero or more" if or_zero else "positive"
            raise InputError(f"{name} must be {wanted}, not {value!r}.")


def checked_seed(random_state: int) -> int:
    if not isinstance(random_state, Integral) or not 0 <= random_state < 2**32:
        raise InputError(f"random_state must be a whole number from 0, not {random_state!r}.")
    return int(random_state)
