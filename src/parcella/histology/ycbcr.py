"""TIFF pixels that their decoder leaves as luma and chroma, turned into RGB (TIFF 6.0, part 21)."""

from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG

JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
JPEG_2000 = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.JPEG_2000_LOSSY, COMPRESSION.JPEG2000)
#: The shares of red, green and blue in luma, unless the file gives others.
USUAL_LUMA = (0.299, 0.587, 0.114)
CODESTREAM_START = b"\xff\x4f\xff\x51"
#: From that start to the second component's horizontal step.
CHROMA_STEP_AT = 46
#: The box by which a JP2 container declares sYCC.
DECLARED_YCC = b"colr\x01\x00\x00\x00\x00\x00\x12"


def is_left_as_ycbcr(page: Any) -> bool:
    """As in OpenSlide, Aperio's two compressions name the colours, whatever the tag says."""
    is_tagged = page.photometric == PHOTOMETRIC.YCBCR
    if page.samplesperpixel < 3 or page.compression == COMPRESSION.APERIO_JP2000_RGB:
        return False
    if page.compression in JPEG:
        return is_tagged and page.planarconfig == PLANARCONFIG.SEPARATE
    if page.compression in JPEG_2000 and page.planarconfig == PLANARCONFIG.CONTIG:
        is_ycbcr = is_tagged or page.compression == COMPRESSION.APERIO_JP2000_YCBC
        return is_ycbcr and not _openjpeg_converts(page)
    return is_tagged


def has_packed_chroma(page: Any) -> bool:
    """Whether several pixels share a chroma sample outside a codec, which tifffile cannot undo."""
    in_codec = page.compression in (*JPEG, *JPEG_2000, COMPRESSION.APERIO_JP2000_RGB)
    return page.photometric == PHOTOMETRIC.YCBCR and page.is_subsampled and not in_codec


def to_rgb(tile: np.ndarray, page: Any) -> np.ndarray:
    top = 2**page.bitspersample - 1
    middle = (top + 1) / 2
    red, green, blue = _fractions(page, "YCbCrCoefficients", USUAL_LUMA)
    limits = _fractions(page, "ReferenceBlackWhite", (0, top, middle, top, middle, top))
    black, white = limits[::2], limits[1::2]
    ranges = np.array([top, middle - 1, middle - 1], np.float32)
    scaled = (tile[..., :3] - black) * (ranges / (white - black))
    luma, cb, cr = np.moveaxis(scaled, -1, 0)
    r, b = luma + (2 - 2 * red) * cr, luma + (2 - 2 * blue) * cb
    rgb = np.dstack([r, (luma - red * r - blue * b) / green, b, tile[..., 3:]])
    return np.rint(rgb).clip(0, top).astype(tile.dtype)


def _fractions(page: Any, tag: str, usual: tuple[float, ...]) -> np.ndarray:
    stated = page.tags.valueof(tag)
    return np.array(usual if stated is None else np.divide(stated[::2], stated[1::2]), np.float32)


def _openjpeg_converts(page: Any) -> bool:
    """imagecodecs gives RGB if a tile declares sYCC, or if its chroma has fewer samples."""
    file = page.parent.filehandle
    file.seek(page.dataoffsets[np.argmax(page.databytecounts)])
    header, _, codestream = file.read(4096).partition(CODESTREAM_START)
    return DECLARED_YCC in header or codestream[CHROMA_STEP_AT - len(CODESTREAM_START)] > 1
