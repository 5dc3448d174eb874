"""The model file: safetensors, so arrays and text only, with a format version and a checksum."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from parcella.core.errors import InputError
from parcella.io.exports.writing import whole_file
from parcella.io.files import reading

FORMAT_VERSION = 2
VERSION_KEY = "parcella_format"


def write(path: Path, arrays: dict[str, np.ndarray], description: dict[str, Any]) -> None:
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps(description)
    metadata = {
        VERSION_KEY: str(FORMAT_VERSION),
        "description": text,
        "sha256": _checksum(arrays, text),
    }
    with whole_file(path) as draft:
        draft.write_bytes(save(arrays, metadata))


def read(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with reading(path, SafetensorError), safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        if not metadata.get(VERSION_KEY, "").isdecimal():
            raise InputError(f"{path}: it is not a Parcella model.")
        if (version := int(metadata[VERSION_KEY])) > FORMAT_VERSION:
            raise InputError(
                f"{path}: the model has format {version}, and this Parcella reads up to "
                f"{FORMAT_VERSION}. Upgrade Parcella."
            )
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if metadata.get("sha256") != _checksum(arrays, metadata.get("description", "")):
            raise InputError(f"{path}: the model is damaged; its checksum does not match.")
        return arrays, json.loads(metadata["description"])


def _checksum(arrays: dict[str, np.ndarray], text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
