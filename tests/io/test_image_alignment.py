import json

import numpy as np
import pandas as pd
import pytest
import shapely
from anndata import AnnData, read_h5ad
from matplotlib.figure import Figure
from PIL import Image

import parcella
from parcella import ImageSettings, InputError
from parcella.adapters.pixels import to_pixels
from parcella.io.image_alignment import stated_scale

PIXEL = 0.2125
#: As Xenium Explorer writes it, from the image's pixels to the instrument's: near a quarter turn.
ALIGNMENT = np.array([[0.05, 4.0, -90.0], [-4.0, 0.05, 1150.0], [0, 0, 1]])
MATRIX = np.linalg.inv(np.diag([PIXEL, PIXEL, 1]) @ ALIGNMENT)
CELLS = np.mgrid[10:250:10, 10:200:10].reshape(2, -1).T.astype(float)
MEAN_COLOUR = ImageSettings(encoder=lambda x: 255 * x.mean((2, 3)), patch_size=0.5, input_size=4)


def paint(path, to_microns):
    """Red is the x in µm of what a pixel shows and green its y, so a colour says where it is."""
    y, x = np.mgrid[:360, :320] + 0.5
    microns = np.dstack([x, y, np.ones_like(x)]) @ to_microns.T
    Image.fromarray(microns.clip(0, 255).round().astype(np.uint8)).save(path)
    return path


def section(folder, platform="Xenium"):
    rng = np.random.default_rng(0)
    adata = AnnData(rng.poisson(3, (len(CELLS), 5)).astype("f4"), obsm={"spatial": CELLS})
    adata.obs["domain"] = pd.Categorical(np.where(CELLS[:, 0] < 105, "left", "right"))
    if platform:
        metadata = {"platform": platform, "to_pixels": np.eye(2, 3) / PIXEL}
        factors = {"microns_per_pixel": 1.0, "spot_diameter_fullres": 4.0}
        adata.uns["spatial"] = {"a": {"metadata": metadata, "scalefactors": factors}}
    adata.write_h5ad(folder / "a.h5ad")
    return folder / "a.h5ad"


@pytest.fixture
def image(tmp_path):
    return paint(tmp_path / "a_he_image.ome.tif", np.diag([PIXEL, PIXEL, 1]) @ ALIGNMENT)


def write(path, matrix=ALIGNMENT):
    np.savetxt(path, matrix, delimiter=",")
    return path


def assert_lands(adata):
    """Patches, and the image under a map, show each cell's own position."""
    parcella.image_features(adata, MEAN_COLOUR)
    np.testing.assert_allclose(adata.obsm["X_image"][:, :2], CELLS, atol=1)
    (entry,) = adata.uns["spatial"].values()
    x, y = (CELLS * entry["scalefactors"]["tissue_hires_scalef"]).astype(int).T
    np.testing.assert_allclose(entry["images"]["hires"][y, x, :2], CELLS, atol=2)


def test_the_direction_and_units_are_those_of_10xs_example(tmp_path):
    """https://kb.10xgenomics.com/hc/en-us/articles/35386990499853: the image's corner."""
    a, b, corner = 0.011071028838929093, 1.2895790134339569, (807.9788953065927, 73097.655174759)
    path = write(
        tmp_path / "imagealignment.csv", [[a, b, corner[0]], [-b, a, corner[1]], [0, 0, 1]]
    )
    matrix = stated_scale(path, {"metadata": {}, "scalefactors": {}})
    np.testing.assert_allclose(matrix @ [*np.multiply(corner, PIXEL), 1], 0, atol=1e-6)


@pytest.mark.parametrize("platform", ["Xenium", None])
@pytest.mark.parametrize("name", ["a_he_imagealignment.csv", "A_ImageAlignment.csv"])
def test_the_file_beside_the_image_is_found_and_stated(tmp_path, image, platform, name):
    write(tmp_path / name)
    write(tmp_path / "a_if_imagealignment.csv", np.eye(3))
    adata = parcella.read(section(tmp_path, platform), image=image)
    assert_lands(adata)
    assert name in adata.uns["read_inferred"][-1]


def test_a_renamed_image_takes_the_only_file_that_no_other_image_has(tmp_path, image):
    renamed, path = image.rename(tmp_path / "slide.tif"), section(tmp_path)
    write(tmp_path / "a_if_imagealignment.csv", np.eye(3))
    write(tmp_path / "a_he_imagealignment.csv")
    with pytest.raises(InputError, match=r"any of .*a_he_.*a_if_.*image_scale"):
        parcella.read(path, image=renamed)
    (tmp_path / "a_if_image.ome.tif").touch()
    assert_lands(parcella.read(path, image=renamed))
    other_platform = parcella.read(section(tmp_path, None), image=renamed)
    np.testing.assert_array_equal(to_pixels(other_platform, "a", CELLS), CELLS)


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, lambda matrix: matrix[:2]])
def test_a_matrix_overrules_the_file_and_survives_saving(tmp_path, image, form):
    write(tmp_path / "a_he_imagealignment.csv", np.eye(3))
    adata = parcella.read(section(tmp_path), image=image, image_scale=form(MATRIX))
    adata.write_h5ad(tmp_path / "saved.h5ad")
    assert_lands(read_h5ad(tmp_path / "saved.h5ad"))


@pytest.mark.parametrize("seed", range(5))
def test_any_turn_mirror_and_shear(tmp_path, seed):
    rng = np.random.default_rng(seed)
    turn = np.linalg.qr(rng.normal(size=(2, 2)))[0] * [(-1) ** seed, 1]
    matrix = np.eye(3)
    matrix[:2, :2] = turn @ (0.85 * np.eye(2) + rng.uniform(-0.1, 0.1, (2, 2)))
    matrix[:2, 2] = [160, 180] - matrix[:2, :2] @ CELLS.mean(axis=0)
    image = paint(tmp_path / "a.png", np.linalg.inv(matrix))
    own = write(tmp_path / "microns_to_pixels.csv", matrix)
    assert_lands(parcella.read(section(tmp_path, "MERSCOPE"), image=image, image_scale=own))


@pytest.mark.parametrize(("between", "decimal"), [(",", "."), (";", ","), ("\t", "."), (" ", ".")])
def test_explorers_export_under_any_name_and_separator(tmp_path, image, between, decimal):
    text = pd.DataFrame(ALIGNMENT).to_csv(sep=between, decimal=decimal, header=False, index=False)
    (path := tmp_path / "matrix.csv").write_text(text + "\n", encoding="utf-8-sig", newline="\r\n")
    assert_lands(parcella.read(section(tmp_path), image=image, image_scale=str(path)))


def test_a_number_must_agree_with_the_file_beside_the_image(tmp_path, image):
    path = section(tmp_path)
    scaling = np.diag([1 / PIXEL, 1 / PIXEL, 1])
    write(tmp_path / "a_he_imagealignment.csv", scaling)
    adata = parcella.read(path, image=image, image_scale="1.01")  # moves a cell by 3 pixels
    np.testing.assert_allclose(to_pixels(adata, "a", CELLS), 1.01 * CELLS)
    with pytest.raises(InputError, match=r"up to 6 pixels from .*a_he_imagealignment.csv"):
        parcella.read(path, image=image, image_scale=1.02)


def test_a_new_alignment_replaces_the_preview_of_the_old(tmp_path, image):
    parcella.read(section(tmp_path), image=image, image_scale=1).write_h5ad(tmp_path / "b.h5ad")
    assert_lands(parcella.read(tmp_path / "b.h5ad", image=image, image_scale=MATRIX))


@pytest.mark.parametrize("shift", [(0, 0), (0, -500), (90_000, 0)])
def test_maps_outlines_and_masks_follow_the_matrix(tmp_path, image, shift):
    moved = read_h5ad(path := section(tmp_path))
    moved.obsm["spatial"] = points = CELLS + shift
    moved.write_h5ad(path)
    matrix = MATRIX @ np.c_[np.eye(3, 2), [-shift[0], -shift[1], 1]]
    adata = parcella.read(path, image=image, image_scale=matrix)
    assert list(*(entry["images"] for entry in adata.uns["spatial"].values())) == (
        ["shifted"] if any(shift) else ["hires"]
    )
    is_left = CELLS[:, 0] < 105

    axes = Figure().subplots()
    parcella.pl.domains(adata, ax=axes)
    (left, right, bottom, top), shown = axes.images[0].get_extent(), axes.images[0].get_array()
    x, y = (
        ((points - [left, top]) / [right - left, bottom - top] * shown.shape[1::-1]).astype(int).T
    )
    np.testing.assert_allclose(shown[y, x, :2], CELLS, atol=2)

    parcella.io.export(adata, tmp_path / "out")
    (outlines,) = (tmp_path / "out").glob("qupath*")
    features = json.loads(outlines.read_text())["features"]
    drawn = [
        each for each in features if each["properties"]["classification"]["name"].endswith("left")
    ]
    region = shapely.union_all([shapely.geometry.shape(each["geometry"]) for each in drawn])
    pixels = MATRIX[:2] @ np.c_[CELLS, np.ones(len(CELLS))].T
    np.testing.assert_array_equal(shapely.intersects_xy(region, *pixels), is_left)

    outlines.write_text(json.dumps(drawn))
    np.testing.assert_array_equal(parcella.biology.polygon_mask(adata, outlines), ~is_left)

    image.unlink()  # the preview takes its place
    parcella.image_features(adata, MEAN_COLOUR)
    np.testing.assert_allclose(adata.obsm["X_image"][:, :2], CELLS, atol=2)


@pytest.mark.parametrize(
    ("scale", "cause"),
    [
        (None, "in µm, so give"),
        (0, "positive number"),
        (np.eye(2), r"not \(2, 2\)"),
        (np.ones((2, 3)), "on one line"),
        (MATRIX.T, "not affine"),
        (MATRIX * [[np.nan], [1], [1]], "finite"),
        (ALIGNMENT, "by that matrix, most spots lie outside.*path of Xenium's"),
        ("gone.csv", "gone.csv: no such file"),
    ],
)
def test_a_scale_that_cannot_be_right_is_refused(tmp_path, image, scale, cause):
    with pytest.raises(InputError, match=cause):
        parcella.read(section(tmp_path), image=image, image_scale=scale)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("fixedX,fixedY,alignmentX,alignmentY\n1,2,3,4", "2 or 3 rows"), ("1,0,x\n0,1,0", "numbers")],
)
def test_a_file_without_a_matrix_is_refused(tmp_path, image, text, cause):
    (tmp_path / "a_he_imagealignment.csv").write_text(text)
    with pytest.raises(InputError, match=rf"imagealignment.csv: .*{cause}"):
        parcella.read(section(tmp_path), image=image)
