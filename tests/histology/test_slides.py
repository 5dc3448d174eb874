import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from parcella import InputError
from parcella.histology.slides import open_slide
from parcella.histology.tiff import TiffLevel
from parcella.histology.tile_cache import TileCache

RGB = np.random.default_rng(0).integers(0, 256, (300, 420, 3), dtype=np.uint8)
GREY = RGB[..., 0]
DEEP = RGB.astype(np.uint16) * 257
PLANES = np.moveaxis(RGB, -1, 0)


def whole(source):
    with open_slide(source) as slide:
        return slide.read(slide.levels[0], slice(None), slice(None)).astype(int)


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (RGB, {}),
        (RGB, {"tile": (64, 96)}),
        (RGB, {"tile": (64, 64), "compression": "zstd", "bigtiff": True}),
        (RGB, {"rowsperstrip": 7, "compression": "lzw"}),
        (RGB, {"rowsperstrip": 300, "compression": "zlib"}),
        (DEEP, {"byteorder": ">"}),
        (DEEP, {"byteorder": ">", "tile": (64, 64)}),
        (PLANES, {"photometric": "rgb", "planarconfig": "separate", "tile": (64, 64)}),
        (PLANES, {"photometric": "minisblack", "ome": True, "metadata": {"axes": "CYX"}}),
        (np.dstack([RGB, np.full_like(GREY, 255)]), {"photometric": "rgb", "tile": (64, 64)}),
    ],
)
def test_any_region_of_any_tiff_layout_is_the_image(tmp_path, image, options):
    tifffile.imwrite(tmp_path / "a.tif", image, **options)
    rng = np.random.default_rng(1)
    with open_slide(tmp_path / "a.tif") as slide:
        assert (slide.height, slide.width) == (300, 420)
        for top, left, height, width in rng.integers(1, 280, (10, 4)):
            region = slice(top, top + height), slice(left, left + width)
            np.testing.assert_array_equal(slide.read(slide.levels[0], *region), RGB[region])


@pytest.mark.parametrize("image", [RGB, RGB / 255, RGB.astype("f4"), DEEP, DEEP >> 4, RGB * 1.0])
def test_every_depth_gives_the_same_colours(image):
    assert np.abs(whole(image) - RGB).max() <= 1


def test_grey_palette_and_transparent_images(tmp_path):
    clear = np.dstack([RGB, np.where(GREY > 100, 255, 0).astype(np.uint8)])
    palette = Image.fromarray(RGB).quantize(50)
    for suffix in ("png", "tif"):
        for image, expected in [
            (Image.fromarray(GREY), GREY[..., None]),
            (Image.fromarray(DEEP[..., 0]), GREY[..., None]),
            (Image.fromarray(clear), np.where(GREY[..., None] > 100, RGB, 255)),
            (palette, np.asarray(palette.convert("RGB"))),
        ]:
            image.save(tmp_path / f"a.{suffix}")
            assert np.abs(whole(tmp_path / f"a.{suffix}") - expected).max() <= 1


def test_16_bit_colour_png(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP >> 4))
    assert np.abs(whole(tmp_path / "a.png") - RGB).max() <= 1


@pytest.mark.parametrize("pixels", [RGB, GREY])
def test_jpeg_agrees_with_pillow_whatever_its_name(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "a.TIF", format="jpeg")
    with Image.open(tmp_path / "a.TIF") as image:
        assert np.abs(whole(tmp_path / "a.TIF") - np.asarray(image.convert("RGB"))).max() <= 2


def test_svs_levels_leave_out_thumbnail_and_label(tmp_path):
    smooth = np.asarray(Image.fromarray(RGB[:8, :12]).resize((768, 512)))
    aperio = {"metadata": None, "description": "Aperio Image Library v12\n768x512|MPP = 0.5"}
    tiled = aperio | {"tile": (240, 240), "compression": "jpeg"}
    with tifffile.TiffWriter(tmp_path / "a.svs") as file:
        file.write(smooth, **tiled)
        file.write(smooth[::8, ::8], **aperio)
        file.write(smooth[::4, ::4], **tiled)
        file.write(RGB, metadata=None, subfiletype=1, description="Aperio Image Library\nlabel")
    with open_slide(tmp_path / "a.svs") as slide:
        assert [level.shape for level in slide.levels] == [(512, 768, 3), (128, 192, 3)]
        coarse = slide.read(slide.levels[1], slice(None), slice(None))
    assert np.abs(coarse.astype(int) - smooth[::4, ::4]).mean() < 4
    assert np.abs(whole(tmp_path / "a.svs") - smooth).mean() < 2


def test_only_the_tiles_under_a_region_are_decoded_and_only_once(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", RGB, tile=(64, 64), compression="zlib")
    decoded, decode = [], TiffLevel._decode
    monkeypatch.setattr(TiffLevel, "_decode", lambda s, *at: decoded.append(at) or decode(s, *at))
    with open_slide(tmp_path / "a.tif") as slide:
        for _ in range(2):
            slide.read(slide.levels[0], slice(70, 128), slice(120, 140))
    assert decoded == [(1, 1), (1, 2)]


def test_slides_share_a_bounded_cache_without_mixing_tiles(tmp_path, monkeypatch):
    monkeypatch.setattr("parcella.histology.tile_cache.CACHE_BYTES", limit := 5 * 64 * 64 * 3)
    cache = TileCache()
    for name, image in {"a.tif": RGB, "b.tif": 255 - RGB}.items():
        tifffile.imwrite(tmp_path / name, image, tile=(64, 64), compression="zlib")
        with open_slide(tmp_path / name, cache) as slide:
            for span in (slice(0, 64), slice(None), slice(0, 64)):
                np.testing.assert_array_equal(slide.levels[0][span, span], image[span, span])
    assert sum(tile.nbytes for tile in cache._tiles.values()) <= limit


def test_preview_averages_blocks():
    image = np.tile(RGB, (4, 1, 1))
    with open_slide(image) as slide:
        small, scale = slide.preview(400)
    assert scale == 1 / 3
    assert np.abs(small - image.reshape(400, 3, 140, 3, 3).mean((1, 3))).max() <= 1


def test_unreadable_images_are_refused_with_the_cause(tmp_path):
    path = tmp_path / "a.tif"
    with pytest.raises(InputError, match="No such file"):
        whole(path)
    path.write_text("spot,x,y")
    with pytest.raises(InputError, match="not a PNG, JPEG, TIFF or SVS"):
        whole(path)
    tifffile.imwrite(path, np.stack([GREY] * 7), ome=True, metadata={"axes": "CYX"})
    with pytest.raises(InputError, match="'C': 7"):
        whole(path)
    Image.fromarray(RGB).convert("CMYK").save(path)
    with pytest.raises(InputError, match="neither grey nor RGB"):
        whole(path)
    with pytest.raises(InputError, match=r"shape \(3, 300, 420\)"):
        whole(PLANES)


@pytest.mark.parametrize("kind", ["png", "jpeg", "plain", "tiled"])
def test_a_file_cut_short_is_refused(tmp_path, kind):
    path = tmp_path / "a"
    if kind in ("png", "jpeg"):
        Image.fromarray(RGB).save(path, format=kind)
    else:
        tifffile.imwrite(
            path, RGB, **({"tile": (64, 64), "compression": "zlib"} if kind == "tiled" else {})
        )
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"cannot be read|damaged"):
        whole(path)


@pytest.mark.parametrize(("side", "cause"), [(65_000, "the limit is"), (30_000, "cut short")])
def test_a_jpeg_that_claims_more_than_it_holds_is_refused(tmp_path, side, cause):
    data = bytearray(imagecodecs.jpeg8_encode(RGB))
    at = data.index(b"\xff\xc0") + 5
    data[at : at + 4] = 2 * side.to_bytes(2)
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        whole(tmp_path / "a.jpg")


def test_a_blank_jpeg_with_a_thumbnail_is_not_taken_for_one_cut_short(tmp_path):
    thumbnail = b"Exif\0\0" + imagecodecs.jpeg8_encode(RGB[:8, :8].copy())
    blank = Image.new("L", (3000, 2000), 128)
    blank.save(tmp_path / "a.jpg", progressive=True, optimize=True, exif=thumbnail)
    with open_slide(tmp_path / "a.jpg") as slide:
        assert (slide.width, slide.height) == blank.size


def test_a_png_past_the_limit_is_refused(tmp_path):
    data = bytearray(imagecodecs.png_encode(RGB))
    data[16:24] = 2 * (900_000).to_bytes(4)
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match="900000 × 900000 pixels in one piece"):
        whole(tmp_path / "a.png")


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("layout", [{"tile": (64, 64)}, {"rowsperstrip": 8}, {"rowsperstrip": 300}])
def test_a_tiff_that_claims_more_than_it_holds_is_refused(tmp_path, layout, compression):
    tifffile.imwrite(
        path := tmp_path / "a.tif", RGB, compression=compression, metadata=None, **layout
    )
    with tifffile.TiffFile(path, mode="r+") as file:
        for name in ["ImageWidth", "ImageLength"] + ["RowsPerStrip"] * (300 in layout.values()):
            file.pages[0].tags[name].overwrite(2_000_000, dtype="I")
    with pytest.raises(InputError, match="cannot be read"), open_slide(path):
        pass
