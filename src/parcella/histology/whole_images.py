"""Images that have no tiles to read one by one, and so are decoded whole."""

import struct

import imagecodecs
import numpy as np
from PIL import Image

from parcella.core.errors import InputError

#: About 46,000 pixels square, or 6.4 GB of RGB.
MOST_PIXELS = 2**31
#: Even a blank JPEG spends a bit on each block of 8 × 8 pixels.
JPEG_PIXELS_PER_BYTE = 8 * 64
FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
START_OF_SCAN, END_OF_JPEG = b"\xff\xda", b"\xff\xd9"


def require_decodable(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(
            f"it has {width} × {height} pixels in one piece, and the limit is {MOST_PIXELS:,}. "
            "Save it as a tiled TIFF."
        )


def decode_png(data: bytes) -> np.ndarray:
    require_decodable(int.from_bytes(data[16:20]), int.from_bytes(data[20:24]))
    return imagecodecs.png_decode(data)


def decode_jpeg(data: bytes) -> np.ndarray:
    """The pixels as they are stored, to which coordinates refer: an EXIF rotation is not applied.

    Pillow would refuse a slide of 180 megapixels, and libjpeg fills what is missing with grey.
    """
    width, height = _jpeg_size(data)
    require_decodable(width, height)
    is_ended = data.rfind(END_OF_JPEG) > data.rfind(START_OF_SCAN)
    if not is_ended or width * height > JPEG_PIXELS_PER_BYTE * len(data):
        raise InputError(f"it is cut short of its {width} × {height} pixels.")
    pixels = imagecodecs.jpeg8_decode(data)
    if pixels.shape[2:] != (4,):
        return pixels
    # Adobe's programs store inks inverted, and the others follow them.
    inks = Image.frombuffer("CMYK", (width, height), pixels, "raw", "CMYK;I", 0, 1)
    return np.asarray(inks.convert("RGB"))


def _jpeg_size(data: bytes) -> tuple[int, int]:
    """From the frame's header. A thumbnail's lies inside a segment, and is stepped over."""
    at = 2
    while (at := data.find(b"\xff", at)) >= 0 and at + 9 <= len(data):
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, at + 1)
        if marker in FRAME_MARKERS:
            return width, height
        at += 1 if marker == 0xFF else 2 + length
    raise InputError("it is cut short before its pixels.")
