"""The methods, each of which turns features and graphs into an embedding."""

from parcella.core.errors import require_choice
from parcella.methods.adaptive import Adaptive
from parcella.methods.base import Embedding, Method
from parcella.methods.gcast import GCAST
from parcella.methods.hast import HAST

__all__ = ["GCAST", "HAST", "METHODS", "Adaptive", "Embedding", "Method", "settings_for"]

METHODS: dict[str, type[Method]] = {"adaptive": Adaptive, "hast": HAST, "gcast": GCAST}


def settings_for(method: str | Method) -> Method:
    """The settings themselves, or the defaults of the method with that name."""
    if isinstance(method, Method):
        return method
    require_choice("method", str(method).lower(), METHODS)
    return METHODS[method.lower()]()
