import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.colors import to_hex, to_rgb
from matplotlib.text import Text
from PIL import Image
from scipy.spatial import KDTree

import parcella
from parcella import InputError, pl
from parcella.adapters.stored import Stored
from parcella.pl.colourings import OTHER
from parcella.pl.drawing import nearest_spots
from parcella.pl.scenes import scenes

from .fields import BLUE, GREEN, RED, WHITE, cores, grid, seen

PLACES = (150, 150), (450, 150), (150, 250)


def legend_of(ax):
    key = ax.get_legend()
    pairs = zip(key.texts, key.legend_handles, strict=True)
    return {text.get_text(): to_hex(dot.get_color()) for text, dot in pairs}


def with_image(adata, shade=0):
    image = np.full((200, 300, 3), shade, np.uint8)
    factors = {"tissue_hires_scalef": 0.5, "microns_per_pixel": 2.5}
    adata.uns["spatial"] = {"s": {"images": {"hires": image}, "scalefactors": factors}}
    return adata


@pytest.mark.parametrize(
    ("palette", "expected"),
    [
        (["k", "c", "m", "y"], ["#000000", "#00bfbf", "#bf00bf"]),
        ({"b": "black", "absent": "red"}, [RED, "#000000", BLUE]),
        ("tab10", ["#1f77b4", "#ff7f0e", "#2ca02c"]),
        (plt.cycler(color=["k", "w", "k"]), ["#000000", WHITE, "#000000"]),
        (plt.get_cmap("gray"), ["#000000", "#808080", WHITE]),
    ],
)
def test_a_palette_colours_the_spots_and_the_key_but_is_not_stored(palette, expected):
    adata = grid()
    ax = pl.domains(adata, palette=palette, size=2)
    assert seen(ax, *PLACES) == list(legend_of(ax).values()) == expected
    assert adata.uns["domain_colors"] == [RED, GREEN, BLUE]


@pytest.mark.parametrize("side", [20, 200], ids=["discs", "raster"])
def test_groups_and_alpha(side):
    ax = pl.domains(grid(side), groups="b", size=2)
    assert seen(ax, *PLACES) == [OTHER, GREEN, OTHER]
    assert legend_of(ax) == {"b": GREEN}
    ax = pl.domains(with_image(grid(side)), groups=["b"], alpha=1, size=2)
    assert seen(ax, *PLACES) == ["#000000", GREEN, "#000000"]
    assert seen(pl.domains(grid(side), alpha=0), *PLACES) == [WHITE] * 3


@pytest.mark.parametrize("side", [20, 200], ids=["discs", "raster"])
def test_the_tissue_shows_under_the_spots(side):
    places = np.random.default_rng(0).uniform(120, 180, (300, 2))
    dark, light = (seen(pl.domains(with_image(grid(side), s)), *places) for s in (0, 255))
    assert np.subtract([*map(to_rgb, light)], [*map(to_rgb, dark)]).mean() > 0.35


def test_outlines_run_along_the_borders():
    ax = pl.domains(grid(), outline="m", groups="a")
    (ring,) = ax.collections[1].get_segments()
    np.testing.assert_allclose([ring.min(axis=0), ring.max(axis=0)], [(95, 95), (295, 195)], atol=2)
    colours = pl.domains(grid(), outline=True, alpha=0).collections[1].get_colors()
    assert list(map(to_hex, colours)) == [RED, GREEN, BLUE]
    ax = pl.domains(cores(65), outline=True, alpha=0)[0]
    pixels = np.asarray(ax.images[0].get_array()).reshape(-1, 4)
    drawn = pixels[pixels[:, 3] > 0]
    assert set(map(to_hex, np.unique(drawn, axis=0) / 255)) == {RED, GREEN, BLUE}
    assert len(drawn) < 0.05 * len(pixels)


def test_names_on_the_map_stand_in_their_domains():
    adata = grid()
    ax = pl.domains(adata, legend="on data")
    _, spots = KDTree(adata.obsm["spatial"]).query([text.get_position() for text in ax.texts])
    assert (
        [text.get_text() for text in ax.texts] == list(adata.obs["domain"].iloc[spots]) == [*"abc"]
    )
    assert ax.get_legend() is None


def test_titles_and_columns():
    axes = pl.domains(cores(3), ncols=1, title="Study", legend=False)
    assert axes[0].figure.get_suptitle() == "Study"
    assert [ax.get_subplotspec().get_geometry() for ax in axes][-1] == (3, 1, 2, 2)
    assert not any(ax.get_legend() for ax in axes)
    assert [ax.get_title() for ax in pl.domains(cores(2), title=["x", "y"])] == ["x", "y"]
    assert [ax.get_title() for ax in pl.domains(cores(2), title="")] == ["", ""]
    assert pl.domains(cores(300), ncols=1)[0].figure.get_size_inches().max() <= 33


@pytest.mark.parametrize("how", ["crop", "limits"])
def test_a_zoom_shows_single_spots_the_images_own_pixels_and_a_true_bar(how, tmp_path):
    stripes = np.zeros((3200, 5200, 3), np.uint8)
    stripes[:, ::2] = 255  # finer than the copy that `read` keeps
    Image.fromarray(stripes).save(tmp_path / "a.png", compress_level=1)
    adata = grid(200)
    adata.obsm["X_any"] = np.zeros((adata.n_obs, 1))
    adata.write_h5ad(tmp_path / "a.h5ad")
    adata = parcella.read(
        tmp_path / "a.h5ad", image=tmp_path / "a.png", image_scale=10, microns_per_unit=2
    )
    crop = (148, 152, 148, 152) if how == "crop" else None
    ax = pl.domains(adata, crop=crop, alpha=1, size=0.5)
    if crop is None:
        ax.set(xlim=(148, 152), ylim=(152, 148))
    centre, dark, light = seen(ax, (150, 150), (150.35, 150.5), (150.45, 150.5))
    assert centre == RED
    assert to_rgb(dark)[0] < 0.2 < 0.8 < to_rgb(light)[0]
    assert ax.artists[0].length.get_text() == "2 µm"
    assert np.ptp(ax.artists[0].line.get_xdata()) == 1


@pytest.mark.parametrize("seed", range(3))
def test_each_pixel_shows_its_nearest_spot(seed):
    adata = grid(8)
    adata.obsm["spatial"] = np.random.default_rng(seed).uniform(0, 100, (adata.n_obs, 2))
    (scene,) = scenes(Stored(adata))
    spots = nearest_spots(scene, 8, 0.5)
    centres = np.indices(spots.shape)[::-1].transpose(1, 2, 0)
    tree = KDTree((scene.points - scene.bounds[0]) // 0.5)
    distances, _ = tree.query(centres)
    np.testing.assert_array_equal(spots >= 0, distances <= 8.8)
    found = np.linalg.norm(tree.data[spots] - centres, axis=2)
    np.testing.assert_allclose(found[spots >= 0], distances[spots >= 0])


def test_a_label_has_one_colour_in_every_panel_and_figure(tissue):
    adata = grid()
    adata.obs["truth"] = adata.obs["domain"].cat.rename_categories(["c", "z", "a"]).astype(str)
    alone = legend_of(pl.domains(adata, key="truth"))
    assert (alone["a"], alone["c"]) == (RED, BLUE)
    adata.uns["truth_colors"] = ["k", "k", "w"]
    _, second = pl.domains(adata, key=["domain", "truth"])
    assert legend_of(second) == {"a": RED, "c": BLUE, "z": WHITE}
    mapped = legend_of(pl.domains(tissue, key="cell_type"))
    assert legend_of(pl.composition(tissue, "cell_type")) == mapped


MAPS = {
    "confidence": pl.confidence,
    "genes": lambda adata, **options: pl.genes(adata, adata.var_names[0], **options),
    "quality": pl.quality,
    "boundary": lambda adata, **options: pl.boundary(adata, 1, **options),
    "cell_types": lambda adata, **options: pl.cell_types(adata, "T", **options),
    "suggested_names": lambda adata, **options: pl.suggested_names(
        adata, pd.DataFrame({"domain": ["2"], "suggested_name": ["Cortex"]}), **options
    ),
}


@pytest.mark.parametrize("name", MAPS)
def test_every_map_takes_every_option(tissue, name):
    tissue.obsm["cell_types"] = tissue.obs[["domain_confidence"]].set_axis(["T"], axis=1)
    options = {"alpha": 0.5, "palette": "gray", "groups": [2], "outline": True, "legend": False}
    axes = np.ravel(MAPS[name](tissue, title="A", ncols=1, crop=(0, 2000, 0, 1500), **options))
    ax, chosen = axes[0], (tissue.obs["domain"] == "2").to_numpy()
    colours = ax.collections[0].get_facecolors()
    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 2000), (1500, 0))
    assert (colours[:, 3] == 0.5).all()
    assert np.ptp(colours[chosen, :3], axis=1).max() == 0
    assert set(map(to_hex, colours[~chosen])) == {OTHER}
    assert len(ax.collections[1].get_segments()) >= 1
    assert "A" in (ax.get_title(), ax.figure.get_suptitle())
    assert (ax.figure.axes, ax.get_legend()) == (list(axes), None)


def test_the_ends_of_the_scale_can_be_set(tissue):
    scale = pl.confidence(tissue, cmap="viridis", vmin=0.2, vmax=0.7).figure.axes[-1]._colorbar
    assert (scale.cmap.name, scale.norm.vmin, scale.norm.vmax) == ("viridis", 0.2, 0.7)


@pytest.mark.parametrize(
    "draw",
    [
        lambda adata: pl.domains(with_image(adata), title="A"),
        lambda adata: pl.genes(adata, adata.var_names[0]),
        lambda adata: pl.volcano(parcella.markers(adata), "1"),
        pl.dotplot,
        pl.similarity,
    ],
)
def test_all_type_grows_with_rcparams(tissue, draw):
    def sizes(size):
        with plt.rc_context({"font.size": size}):
            texts = draw(tissue).figure.findobj(Text)
            return {round(text.get_size() / size, 3) for text in texts if text.get_text()}

    assert sizes(7) == sizes(14)


def test_text_stays_text_in_vector_files_and_no_setting_changes():
    before = dict(plt.rcParams)
    figure = pl.domains(grid(), title="Cortex").figure
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    figure.savefig(svg := io.StringIO(), format="svg")
    assert b"/FontFile2" in pdf.getvalue()
    assert b"/Type3" not in pdf.getvalue()
    assert ">Cortex</text>" in svg.getvalue()
    assert dict(plt.rcParams) == before
    with PdfPages(book := io.BytesIO()) as pages:  # its fonts must match how its text was written
        pages.savefig(figure)
    assert b"/Type3" in book.getvalue()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 2}, "0 to 1"),
        ({"palette": ["red"]}, "1 colours for 3"),
        ({"palette": "nope"}, "no colour map 'nope'"),
        ({"palette": {"a": "nope"}}, "not a colour"),
        ({"groups": "x"}, "no group 'x'"),
        ({"outline": "nope"}, "not a colour"),
        ({"legend": "left"}, "on data"),
        ({"title": ["a", "b"]}, "1 panels"),
        ({"ncols": 0}, "positive"),
        ({"crop": (1, 2, 3)}, "left, right, top, bottom"),
        ({"crop": (0, 1, 0, 1)}, r"No spot .* \(\d"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        pl.domains(grid(), **options)
