import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy
from anndata import AnnData
from matplotlib.lines import Line2D

import parcella
from parcella import InputError, pl

from .fields import BLUE, GREEN, RED, WHITE, cores, grid, seen


@pytest.mark.parametrize("side", [20, 200], ids=["discs", "raster"])
def test_spots_lie_where_they_do_in_an_image(side):
    ax = pl.domains(grid(side), size=2)
    assert seen(ax, (150, 150), (450, 150), (150, 250)) == [RED, GREEN, BLUE]
    origin, right, down = ax.transData.transform([(100, 100), (200, 100), (100, 200)])
    assert right[0] - origin[0] == pytest.approx(origin[1] - down[1])
    assert right[0] > origin[0]


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image,
        lambda image: image / 255,
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image[..., 0],
        lambda image: np.dstack([image, np.full(image.shape[:2], 255, np.uint8)]),
    ],
    ids=["bytes", "floats", "16-bit", "grey", "alpha"],
)
def test_the_image_is_placed_by_its_scale_factor(convert):
    adata, image = grid(), np.full((200, 300, 3), 255, np.uint8)
    image[50:100, 50:150] = 0
    entry = {"images": {"hires": convert(image)}, "scalefactors": {"tissue_hires_scalef": 0.5}}
    adata.uns["spatial"] = {"any name": entry, "neighbors": {"n_neighbors": 6}}
    points = (295, 195), (305, 195), (295, 205)
    assert seen(pl.domains(adata, size=0.1), *points) == ["#000000", WHITE, WHITE]
    assert not pl.domains(adata, image=False).images


def test_an_image_may_start_anywhere():
    adata, image = grid(), np.full((200, 300, 3), 255, np.uint8)
    image[50:100, 50:150] = 0
    origin = np.array([-5000.0, 700.0])
    adata.obsm["spatial"] += origin
    factors = {"tissue_hires_scalef": 0.5, "tissue_hires_origin": origin}
    adata.uns["spatial"] = {"s": {"images": {"hires": image}, "scalefactors": factors}}
    points = origin + np.array([(295, 195), (305, 195), (295, 205)])
    assert seen(pl.domains(adata, size=0.1), *points) == ["#000000", WHITE, WHITE]


def test_the_scale_bar_is_as_long_as_it_says():
    adata = grid()
    assert not pl.domains(adata).artists
    adata.uns["spatial"] = {"s": {"scalefactors": {"microns_per_pixel": 2.5}}}
    ax = pl.domains(adata)
    ax.figure.canvas.draw()
    bar, label = ax.artists[0].get_child().get_children()
    (line,) = bar.findobj(Line2D)
    ends = ax.transData.inverted().transform(line.get_transform().transform(line.get_xydata()))
    assert label.get_text() == "200 µm"
    assert np.ptp(ends[:, 0]) == pytest.approx(80)


def test_a_domain_keeps_its_colour_in_every_section_and_subset():
    adata = grid()
    adata.obs["section"] = np.where(adata.obsm["spatial"][:, 0] < 300, "left", "right")
    left, right = pl.domains(adata)
    assert [left.get_title(), right.get_title()] == ["left", "right"]
    assert seen(right, (450, 150), (450, 250)) == [GREEN, BLUE]
    adata.obs.loc[adata.obs["domain"] == "a", "domain"] = np.nan
    ax = pl.domains(adata, section="right")
    assert seen(ax, (450, 150), (450, 250)) == [GREEN, BLUE]
    assert [text.get_text() for text in ax.get_legend().texts] == ["b", "c", "unlabelled"]


@pytest.mark.parametrize("y_up", [False, True])
def test_many_sections_are_one_picture_with_each_under_its_name(y_up):
    adata = cores(70)
    adata.uns["spatial"] = {"11": {"metadata": {"y_up": y_up}}}
    axes = pl.domains(adata, size=2)
    (ax,) = set(axes)
    assert len(axes) == 70
    places = {text.get_text(): np.array(text.get_position()) for text in ax.texts}
    top_left, bottom_left = (-0.25, 0.1), (-0.25, 0.35)
    points = places["11"] + top_left, places["11"] + bottom_left, places["69"] + top_left
    assert seen(ax, *points) == ([BLUE, RED, GREEN] if y_up else [RED, BLUE, GREEN])


def test_the_picture_of_many_sections_has_their_images():
    adata, image = cores(65), np.zeros((200, 300, 3), np.uint8)
    image[:, 140:] = 0, 255, 255
    entry = {"images": {"hires": image}, "scalefactors": {"tissue_hires_scalef": 0.5}}
    adata.uns["spatial"] = {"0": entry}
    ax = pl.domains(adata, size=0.1)[0]
    assert seen(ax, (0.42, 0.33), (0.58, 0.33), (1.42, 0.33)) == ["#000000", "#00ffff", WHITE]


@pytest.mark.parametrize(("n_sections", "n_genes"), [(32, 2), (500, 3)])
def test_a_grid_of_maps_has_a_bounded_size(n_sections, n_genes):
    adata = cores(n_sections)
    adata = AnnData(np.ones((adata.n_obs, n_genes)), adata.obs, obsm=dict(adata.obsm))
    axes = pl.genes(adata, adata.var_names)
    assert len(axes) == n_sections * n_genes
    assert axes[0].figure.get_size_inches().max() <= 33


def test_a_section_whose_y_points_up_is_drawn_so():
    adata = grid()
    adata.uns["spatial"] = {"s": {"metadata": {"y_up": True}}}
    ax = pl.domains(adata, size=2)
    assert seen(ax, (150, 150), (150, 250)) == [RED, BLUE]
    assert np.diff(ax.transData.transform([(150, 150), (150, 250)])[:, 1]) > 0


def test_a_volume_is_drawn_in_three_dimensions_but_a_flat_stack_is_not():
    adata = grid()
    flat = adata.obsm["spatial"]
    adata.obsm["spatial"] = np.column_stack([flat, np.arange(len(flat)) % 5 * 10])
    ax = pl.domains(adata)
    ax.figure.canvas.draw()
    assert ax.name == "3d"
    assert ax.get_box_aspect() / ax.get_box_aspect()[0] == pytest.approx([1, 190 / 390, 40 / 390])
    adata.obs["section"] = adata.obsm["spatial"][:, 2].astype(str)
    assert [ax.name for ax in pl.domains(adata)] == ["rectilinear"] * 5


def test_vector_output_has_a_shape_for_each_spot():
    pl.domains(grid()).figure.savefig(svg := io.StringIO(), format="svg")
    assert "<image" not in svg.getvalue()
    assert svg.getvalue().count(f"fill: {BLUE}") >= 400


def test_gene_maps_show_scanpys_logged_values(tissue):
    gene, logged = tissue.var_names[3], tissue.copy()
    scanpy.pp.normalize_total(logged)
    values = np.log1p(logged[:, gene].X.toarray().ravel())
    ax = pl.genes(tissue, gene)
    scale = ax.figure.axes[-1]._colorbar
    assert ax.collections[0].get_facecolors() == pytest.approx(
        scale.cmap(scale.norm(values)), abs=0.02
    )


def test_genes_are_found_by_symbol_and_control_probes_keep_their_values(tissue):
    expected = pl.genes(tissue, tissue.var_names[3]).collections[0].get_facecolors()
    tissue.var["feature_name"] = tissue.var_names
    symbol, tissue.var_names = tissue.var_names[3], [f"ENSG{i:011}" for i in range(tissue.n_vars)]
    for name in symbol, tissue.var_names[3]:
        assert pl.genes(tissue, name).collections[0].get_facecolors() == pytest.approx(expected)
        assert pl.genes(tissue, name, denoised=True).get_title() == name
        assert len(pl.boundary_profile(tissue, 1, name).lines[0].get_ydata()) > 3
    tissue.var["feature_name"] = tissue.var["feature_name"].replace(symbol, "NegControlProbe_1")
    control = pl.genes(tissue, "NegControlProbe_1").collections[0].get_facecolors()
    assert control == pytest.approx(expected, abs=0.15)


def test_a_denoised_map_shows_the_denoised_values(tissue):
    gene = tissue.var_names[3]
    ax = pl.genes(tissue, gene, denoised=True)
    shades = ax.figure.axes[-1]._colorbar.mappable.to_rgba(parcella.denoise(tissue, gene)[gene])
    assert ax.collections[0].get_facecolors() == pytest.approx(shades)


def test_other_maps_have_a_panel_for_each_measure(tissue):
    tissue.var_names = ["MT-CO1", *tissue.var_names[1:]]
    titles = [ax.get_title() for ax in pl.quality(tissue)]
    assert titles == ["Counts", "Detected genes", "Mitochondrial share"]
    assert pl.confidence(tissue).figure.axes[-1].get_ylim() == (0, 1)
    red, _, blue, _ = pl.boundary(tissue, 1).collections[0].get_facecolors().T
    distance = parcella.biology.boundary_distance(tissue, 1)
    far = distance.abs() > 100
    assert ((blue > red) == (distance < 0))[far].all()


def test_given_axes_are_used_and_the_data_is_left_alone(tissue):
    del tissue.uns["domain_colors"]
    before, (_, axes) = set(tissue.uns), plt.subplots(1, 2)
    assert pl.domains(tissue, ax=axes[0]) is axes[0]
    assert pl.genes(tissue, tissue.var_names[:2], ax=axes) == list(axes)
    assert len(plt.get_fignums()) == 1
    assert set(tissue.uns) == before


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda adata: pl.domains(adata, section="x"), "no section 'x'"),
        (lambda adata: pl.domains(adata, key="x"), "find_domains first"),
        (lambda adata: pl.genes(adata, "Nope"), "no gene 'Nope'"),
        (lambda adata: pl.confidence(adata, key="annotation"), "annotation_confidence"),
        (lambda adata: pl.quality(adata, ax=plt.gca()), "2 panels, but ax holds 1"),
        (pl.evidence, "n_domains=None"),
        (pl.training, "methods that train"),
    ],
)
def test_a_wrong_request_names_its_cause(tissue, draw, message):
    with pytest.raises(InputError, match=message):
        draw(tissue)
