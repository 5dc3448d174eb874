"""Arrays as the page's scripts read them: deflated, in base64."""

import base64
import zlib

import numpy as np

Packed = dict[str, str]


def pack(array: np.ndarray) -> Packed:
    """Whole numbers from 0 up take the narrowest type that holds them, and others float32."""
    is_whole = array.dtype.kind != "f"
    kind = np.min_scalar_type(int(array.max(initial=0))) if is_whole else np.dtype(np.float32)
    values = np.ascontiguousarray(array, kind.newbyteorder("<")).ravel()
    # All first bytes, then all second ones: the high bytes are alike, and pack well together.
    planes = values.view(np.uint8).reshape(-1, kind.itemsize).T
    # Searching noisy bytes for repeated phrases takes longer and packs worse than not doing so.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    packed = packer.compress(planes.tobytes()) + packer.flush()
    return {"type": kind.name, "packed": base64.b64encode(packed).decode()}
