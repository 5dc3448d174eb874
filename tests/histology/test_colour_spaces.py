"""Files whose pixels are not stored as RGB."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from parcella.histology.slides import open_slide

# From the imagecodecs that squidpy allows; later releases are mended.
pytestmark = pytest.mark.filterwarnings("ignore:Setting the shape on a NumPy array")

RGB = np.asarray(
    Image.fromarray(np.random.default_rng(0).integers(30, 226, (3, 4, 3), np.uint8)).resize(
        (256, 128)
    )
)
YCBCR = np.asarray(Image.fromarray(RGB).convert("YCbCr"))
APERIO = {"metadata": None, "description": "Aperio Image Library v12\n256x128|MPP = 0.5"}
UNSHARED = {"photometric": "ycbcr", "subsampling": (1, 1)}


def error(path, expected=RGB):
    with open_slide(path) as slide:
        return np.abs(slide.read(slide.levels[0], slice(None), slice(None)) - 1.0 * expected).max()


@pytest.mark.parametrize("tile", [None, (64, 64)])
@pytest.mark.parametrize("compression", [None, "lzw", "zlib"])
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_ycbcr_without_a_codec_of_its_own(tmp_path, tile, compression, planes):
    pixels = YCBCR if planes == "contig" else np.moveaxis(YCBCR, -1, 0)
    layout = {"tile": tile, "compression": compression, "planarconfig": planes}
    tifffile.imwrite(tmp_path / "a.tif", pixels, **layout, **UNSHARED)
    assert error(tmp_path / "a.tif") <= 3


def test_a_files_own_range_and_coefficients_are_applied_as_libtiff_does(tmp_path):
    path = tmp_path / "a.tif"
    video = (532, "2I", 6, (16, 1, 235, 1, 128, 1, 240, 1, 128, 1, 240, 1))
    bt709 = (529, "2I", 3, (2126, 10_000, 7152, 10_000, 722, 10_000))
    tifffile.imwrite(path, YCBCR, compression="lzw", extratags=[bt709], **UNSHARED)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages[0].tags[532].overwrite(video[3])
    assert error(path, imagecodecs.tiff_decode(path.read_bytes(), asrgb=True)[..., :3]) <= 3
    assert error(path) > 10


@pytest.mark.parametrize("is_stated", [True, False])
def test_chroma_that_four_pixels_share(tmp_path, is_stated):
    blocks = YCBCR.reshape(64, 2, 128, 2, 3).swapaxes(1, 2).reshape(-1, 4, 3)
    packed = np.c_[blocks[..., 0], blocks[..., 1:].mean(axis=1).round()].astype(np.uint8)
    strips = iter([imagecodecs.lzw_encode(packed.tobytes())])
    layout = {"shape": RGB.shape, "dtype": "u1", "compression": "lzw", "rowsperstrip": 128}
    tifffile.imwrite(path := tmp_path / "a.tif", strips, **layout, **UNSHARED)
    with tifffile.TiffFile(path, mode="r+") as file:
        tag = file.pages[0].tags["YCbCrSubSampling"]
        tag.overwrite((2, 2))
        if not is_stated:  # (2, 2) is the standard's default; an unknown tag takes its place
            file.filehandle.seek(tag.offset)
            file.filehandle.write((531).to_bytes(2, "little"))
    assert error(path) <= 6


def tiles(pixels, encode):
    return (encode(pixels[y : y + 64, x : x + 64]) for y in (0, 64) for x in range(0, 256, 64))


def codestream(tile):
    return imagecodecs.jpeg2k_encode(tile, codecformat="j2k", mct=False)


def container(tile):
    return imagecodecs.jpeg2k_encode(
        tile, codecformat="jp2", colorspace=imagecodecs.JPEG2K.CLRSPC.SYCC, mct=False
    )


def with_halved_chroma(tile):
    """Pale grey, whose chroma takes no bytes, so that the header alone can halve its columns."""
    stream = bytearray(codestream(np.full_like(tile, [200, 128, 128])))
    stream[46] = stream[49] = 2
    return bytes(stream)


@pytest.mark.parametrize(
    ("compression", "photometric", "pixels", "encode"),
    [
        (33003, "rgb", YCBCR, codestream),
        (33003, "ycbcr", YCBCR, codestream),
        (33003, "rgb", YCBCR, container),
        (33005, "rgb", RGB, codestream),
        (33005, "ycbcr", RGB, codestream),
        (34712, "rgb", RGB, codestream),
        (34712, "ycbcr", YCBCR, codestream),
    ],
)
def test_jpeg_2000(tmp_path, compression, photometric, pixels, encode):
    layout = {"shape": RGB.shape, "dtype": "u1", "tile": (64, 64), "compression": compression}
    path = tmp_path / "a.svs"
    tifffile.imwrite(path, tiles(pixels, encode), photometric=photometric, **layout, **APERIO)
    assert error(path) <= 3


def test_subsampled_jpeg_2000_is_not_converted_twice(tmp_path):
    layout = {"shape": RGB.shape, "dtype": "u1", "tile": (64, 64), "compression": 33003}
    path = tmp_path / "a.svs"
    tifffile.imwrite(path, tiles(RGB, with_halved_chroma), photometric="rgb", **layout, **APERIO)
    assert error(path, 200) == 0


@pytest.mark.parametrize("subsampling", [(1, 1), (2, 2)])
def test_jpeg_tiles_are_not_converted_twice(tmp_path, subsampling):
    layout = {"tile": (64, 64), "compression": "jpeg", "subsampling": subsampling}
    tifffile.imwrite(tmp_path / "a.tif", RGB, **layout)
    assert error(tmp_path / "a.tif") <= 12


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_has_pillows_pixels_and_its_exif_rotation_is_not_applied(
    tmp_path, mode, progressive
):
    exif = Image.Exif()
    exif[274] = 6  # a quarter turn
    path = tmp_path / "a.jpg"
    Image.fromarray(RGB).convert(mode).save(path, exif=exif, progressive=progressive)
    with Image.open(path) as image:
        assert error(path, np.asarray(image.convert("RGB"))) <= 2


def test_a_jpeg_of_inks_as_luma_and_chroma(tmp_path):
    inks = 255 - np.dstack([255 - RGB, RGB[..., 0] // 4])
    path = tmp_path / "a.jpg"
    path.write_bytes(imagecodecs.jpeg8_encode(inks, colorspace="CMYK", outcolorspace="YCCK"))
    with Image.open(path) as image:
        assert error(path, np.asarray(image.convert("RGB"))) <= 2
