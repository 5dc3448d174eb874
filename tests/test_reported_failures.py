"""Inputs that broke other tools for their users, rebuilt on simulated tissue."""

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy import sparse

import parcella
from parcella import ImageSettings, InputError
from parcella.adapters.palette import stored_colours
from parcella.adapters.stored import Stored
from parcella.cli import main
from parcella.datasets import simulate
from parcella.pl.scenes import scenes

MEAN_COLOUR = ImageSettings(encoder=lambda images: images.mean((2, 3)), input_size=4)
SCALE = 0.1


def found(adata, **options):
    parcella.find_domains(adata, 4, **options)
    return adata


def joined(parts, key="section"):
    return anndata.concat(parts, label=key, index_unique="-", merge="same")


def logged(adata):
    counts = adata.X.toarray()
    return np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))


def assert_best_markers_were_planted(adata):
    best = parcella.biology.top_markers(parcella.markers(adata, key="annotation"), 1)
    assert list(adata.var["marker_of"][best["gene"]]) == [f"Layer {n}" for n in (1, 2, 3, 4)]


def drawn(adata):
    return parcella.pl.domains(adata, ax=Figure().add_subplot())


@pytest.fixture
def pictured(layered):
    """The section, its entry in uns, and its image: redder to the right and greener downwards."""
    layered.obsm["spatial"] += 300 - layered.obsm["spatial"].min(axis=0)
    y, x = np.mgrid[:400, :500]
    image = np.dstack([x // 2, y // 2, 0 * x]).astype(np.uint8)
    entry = {"images": {"hires": image}, "scalefactors": {"tissue_hires_scalef": SCALE}}
    layered.uns["spatial"] = {"slide": entry}
    return layered, entry, image


def assert_patches_lie_under_spots(adata, scale=SCALE):
    parcella.image_features(adata, MEAN_COLOUR)
    places = adata.obsm["X_image"][:, :2] * 255 * 2
    np.testing.assert_allclose(places, adata.obsm["spatial"] * scale, atol=2.5)


@pytest.mark.parametrize(
    "stored",
    [
        lambda counts: counts.astype(object),
        lambda counts: counts.astype(np.float16),
        lambda counts: sparse.csc_matrix(counts, dtype=np.int64),
        lambda counts: np.broadcast_to(counts, counts.shape),  # read-only
    ],
)
def test_how_the_counts_are_stored_does_not_matter(layered, stored):
    """https://github.com/scverse/squidpy/issues/757"""
    odd = layered.copy()
    odd.X = stored(layered.X.toarray())
    pd.testing.assert_series_equal(found(odd).obs["domain"], found(layered).obs["domain"])
    pd.testing.assert_frame_equal(parcella.markers(odd), parcella.markers(layered))


def test_values_scaled_without_centring(layered, ari):
    """https://github.com/JinmiaoChenLab/GraphST/issues/49"""
    layered.X = (logged(layered) / logged(layered).std(axis=0)).clip(0, 10)
    assert ari(found(layered)) > 0.95
    assert_best_markers_were_planted(layered)


def test_scaled_genes_beside_a_wider_raw(layered, ari):
    """https://github.com/scverse/squidpy/issues/504"""
    layered.X = logged(layered)
    layered.raw = layered
    adata = layered[:, ::-1][:, :100].copy()
    adata.X = (adata.X - adata.X.mean(axis=0)) / adata.X.std(axis=0)
    assert ari(found(adata)) > 0.9
    assert_best_markers_were_planted(adata)


def test_sparse_ready_features(layered, ari):
    """https://github.com/CSOgroup/cellcharter/issues/30"""
    layered.obsm["X_own"] = sparse.csr_matrix(logged(layered))
    assert ari(found(layered, use_rep="X_own")) > 0.9


@pytest.mark.parametrize("rows", [None, 450])
def test_counts_that_stay_on_disk(layered, ari, tmp_path, rows):
    """https://github.com/prabhakarlab/Banksy/issues/79"""
    layered.write_h5ad(tmp_path / "a.h5ad")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    try:
        if rows:
            with pytest.raises(InputError, match="copy=True"):
                found(backed[:rows])
        assert ari(parcella.find_domains(backed[:rows], 4, copy=True)) > 0.9
        assert ari(found(backed)) > 0.95
    finally:
        backed.file.close()


def test_denoising_covers_genes_that_were_not_selected(layered):
    """https://github.com/RucDongLab/STAGATE/issues/14"""
    found(layered, method=parcella.Adaptive(features=parcella.Features(n_genes=10)))
    means = parcella.denoise(layered).groupby(layered.obs["annotation"], observed=True).mean()
    planted = layered.var["marker_of"][lambda owner: owner.isin(means.index)]
    assert not layered.varm["domain_loadings"][layered.var_names.isin(planted.index)].any(1).all()
    assert (means.idxmax()[planted.index].astype(str) == planted.astype(str)).mean() > 0.9


def test_leiden_reaches_the_number_asked_for(layered, ari):
    """https://github.com/JinmiaoChenLab/GraphST/issues/17"""
    assert found(layered, clusterer="leiden").obs["domain"].nunique() == 4
    assert ari(layered) > 0.8


def test_the_result_does_not_hang_on_a_lucky_seed(layered, ari):
    """https://github.com/JinmiaoChenLab/GraphST/issues/23"""
    assert min(ari(found(layered, random_state=seed)) for seed in (1, 2, 3)) > 0.95


@pytest.mark.parametrize(
    "stored",
    [
        # https://github.com/RucDongLab/STAGATE/issues/23
        lambda points, _: points * 1e-6,
        lambda points, _: points * 1e3 + 1e10,
        # https://github.com/scverse/squidpy/issues/623
        lambda points, _: points.astype(str).astype(object),
        # https://github.com/jranek/quiche/issues/12
        lambda points, names: pd.DataFrame(points, names, ["x", "y"]),
        # https://github.com/prabhakarlab/Banksy/issues/15
        lambda points, _: np.c_[points, np.arange(len(points)) % 3 * 10],
    ],
)
def test_coordinates_in_any_unit_and_container(layered, ari, stored):
    layered.obsm["spatial"] = stored(layered.obsm["spatial"], layered.obs_names)
    assert ari(found(layered)) > 0.95
    assert len(drawn(layered).collections[0].get_offsets()) == layered.n_obs


def test_a_spot_without_a_position_is_named(layered):
    """https://github.com/scverse/spatialdata/issues/387"""
    layered.obsm["spatial"][7] = np.nan
    with pytest.raises(InputError, match=layered.obs_names[7]):
        found(layered)


def test_far_and_empty_cells_are_labelled_and_harm_no_others(layered, ari):
    """https://github.com/prism-oncology/novae/issues/4"""
    layered.obsm["spatial"][3] = 1e7
    layered.X = layered.X.toarray() * (np.arange(500) % 10 > 0)[:, None]
    assert ari(found(layered)) > 0.9
    assert layered.obs[["domain", "domain_confidence"]].notna().all(axis=None)


def test_many_cells_at_each_position(layered, ari):
    """https://github.com/scverse/squidpy/issues/925"""
    cells = joined([layered] * 10, key=None)
    cells.X = np.random.default_rng(0).poisson(cells.X.toarray() / 100)
    assert ari(found(cells)) > 0.8


def test_pieces_of_tissue_that_do_not_touch(layered, ari):
    """https://github.com/RucDongLab/STAGATE_pyG/issues/10"""
    layered.obsm["spatial"] += layered.obsm["spatial"] // 800 * 1e4
    assert ari(found(layered)) > 0.9


@pytest.mark.parametrize(
    "names",
    [
        # https://github.com/CSOgroup/cellcharter/issues/108
        np.repeat([18, 2], 500),
        # https://github.com/prabhakarlab/Banksy/issues/36
        pd.Categorical(np.repeat(["a/1", "b"], 500), ["unused", "b", "a/1"]),
        # https://github.com/prabhakarlab/Banksy/issues/66
        np.repeat(["one", "two", "sixteen", "a", "b"], [1, 2, 16, 481, 500]),
        np.repeat(np.array([1, "1", "b"], object), [250, 250, 500]),
    ],
)
def test_shuffled_sections_of_any_name_and_size(layered, ari, names):
    mirrored = layered.copy()
    mirrored.obsm["spatial"] = layered.obsm["spatial"][:, ::-1]
    study = joined([layered, mirrored], key=None)
    study.obs["core"] = names
    study = study[np.random.default_rng(0).permutation(1000)].copy()
    too_small = found(study, library_key="core").obs["core"].isin(["one", "two"])
    assert list(study.obs["domain"].isna()) == list(too_small)
    assert ari(study[~too_small]) > 0.9


def test_libraries_that_overlap_are_not_mixed(layered, ari):
    """https://github.com/scverse/squidpy/issues/543"""
    mirrored = layered.copy()
    mirrored.obsm["spatial"] = layered.obsm["spatial"][:, ::-1]
    study = joined({"a": layered, "b": mirrored}, key="library_id")
    study.uns["spatial"] = {name: {"scalefactors": {"tissue_hires_scalef": 1}} for name in "ab"}
    assert ari(found(study)) > 0.95


def test_fields_of_view_as_sections(ari):
    """https://github.com/prism-oncology/novae/issues/8"""
    cells = simulate(n_spots=2400, n_genes=120, n_domains=4, platform="cells", effect=1.5)
    x, y = (pd.cut(axis, 3, labels=False) for axis in cells.obsm["spatial"].T)
    cells.obs["fov"] = 3 * x + y
    assert ari(found(cells, library_key="fov")) > 0.85


def test_a_domain_has_one_name_on_every_slide(layered):
    """https://github.com/prism-oncology/novae/issues/36"""
    model = parcella.fit(layered, 4)
    other = layered[::-1, ::-1].copy()
    model.predict(other)
    assert (other.obs["domain"][::-1] == layered.obs["domain"]).mean() > 0.95


def test_a_view_of_a_result_keeps_its_colours_and_markers(layered):
    """https://github.com/scverse/squidpy/issues/559"""
    first, _, *rest = found(layered).uns["domain_colors"]
    view = layered[layered.obs["domain"] != "2"]
    assert stored_colours(Stored(view)) == [first, *rest]
    pd.testing.assert_frame_equal(parcella.markers(view), parcella.markers(view.copy()))


def test_a_palette_of_ones_own(layered):
    """https://github.com/scverse/squidpy/issues/579"""
    found(layered).uns["domain_colors"] = {"4": "red", "3": "blue", 2: "lime", "1": "#123456"}
    assert stored_colours(Stored(layered)) == ["#123456", "#00ff00", "#0000ff", "#ff0000"]
    for partial in None, {"3": "blue"}:
        layered.uns["domain_colors"] = partial
        assert len(set(colours := stored_colours(Stored(layered)))) == 4
    assert colours[2] == "#0000ff"


def test_a_domain_of_one_spot_gives_no_nan(layered):
    """https://github.com/scverse/squidpy/issues/557"""
    layered.obs["domain"] = ["lone", *layered.obs["annotation"][1:]]
    assert np.isfinite(parcella.markers(layered).select_dtypes("number")).all(axis=None)


def test_a_section_never_gets_anothers_image(pictured, tmp_path):
    """https://github.com/scverse/squidpy/issues/613"""
    adata, _, image = pictured
    adata.write_h5ad(tmp_path / "a.h5ad")
    del adata.uns["spatial"]
    adata.write_h5ad(tmp_path / "b.h5ad")
    study = parcella.read([tmp_path / "a.h5ad", tmp_path / "b.h5ad"])
    (a,), (b,) = (scenes(Stored(study[study.obs["section"] == n], "annotation")) for n in "ab")
    np.testing.assert_array_equal(a.image, image)
    assert b.image is None


@pytest.mark.parametrize(
    ("size", "stored", "factor"),
    [
        # https://github.com/scverse/squidpy/issues/536
        ("hires_image", lambda image: image, SCALE),
        # https://github.com/scverse/squidpy/issues/623
        ("hires", lambda image: image, str(SCALE)),
        ("hires", lambda image: image.transpose(2, 0, 1), np.array([SCALE])),
        ("hires", lambda image: image[:, :, None], SCALE),
    ],
)
def test_an_image_as_other_tools_store_it(pictured, size, stored, factor):
    adata, entry, image = pictured
    entry["images"], entry["scalefactors"]["tissue_hires_scalef"] = {size: stored(image)}, factor
    assert_patches_lie_under_spots(adata)
    np.testing.assert_array_equal(scenes(Stored(adata, "annotation"))[0].image, image)


def test_a_full_image_needs_no_scale_factor(pictured):
    """https://github.com/chanzuckerberg/single-cell-curation/issues/1107"""
    adata, _, image = pictured
    adata.obsm["spatial"] *= SCALE
    adata.uns["spatial"] = {"slide": {"images": {"fullres": image}}, "is_single": True}
    assert_patches_lie_under_spots(adata, scale=1)


def test_the_reduced_image_named_as_the_source(pictured, tmp_path):
    """https://github.com/scverse/squidpy/issues/447"""
    adata, entry, image = pictured
    Image.fromarray(image).save(path := tmp_path / "tissue_hires_image_A1.png")
    entry["metadata"] = {"source_image_path": str(path)}
    assert_patches_lie_under_spots(adata)


def test_a_placeholder_for_the_spot_diameter(pictured):
    """https://github.com/scverse/squidpy/issues/943 reads CosMx, for which squidpy writes 1."""
    adata, entry, image = pictured
    image[::2] = 0
    expected = parcella.image_features(adata, MEAN_COLOUR, copy=True).obsm["X_image"]
    entry["scalefactors"]["spot_diameter_fullres"] = 1
    parcella.image_features(adata, MEAN_COLOUR)
    np.testing.assert_array_equal(adata.obsm["X_image"], expected)


@pytest.mark.parametrize(
    "change",
    [
        # https://github.com/scverse/squidpy/issues/999
        {"scalefactors": None},
        {"scalefactors": {"tissue_hires_scalef": np.nan}},
        {"images": None, "metadata": None},
        {"images": {"hires": None, "lowres": {}}},
        {"images": {"hires": "elsewhere.png"}},
        # https://github.com/scverse/squidpy/issues/684
        None,
    ],
)
def test_an_entry_without_a_usable_image(pictured, change):
    adata, entry, _ = pictured
    adata.uns["spatial"] = {"slide": entry | change} if change else adata.obsm["spatial"]
    axes = drawn(found(adata))
    assert (len(axes.images), len(axes.collections[0].get_offsets())) == (0, adata.n_obs)
    with pytest.raises(InputError, match="no image with a scale factor"):
        found(adata, image=True)


def test_an_image_for_a_file_from_cellxgene(pictured, tmp_path):
    """https://github.com/chanzuckerberg/single-cell-curation/issues/975"""
    adata, _, image = pictured
    adata.uns["spatial"] = {"slide": {"metadata": {"chemistry": "v1"}}, "is_single": True}
    adata.write_h5ad(tmp_path / "a.h5ad")
    Image.fromarray(image).save(path := tmp_path / "a.png")
    assert_patches_lie_under_spots(
        parcella.read(tmp_path / "a.h5ad", image=path, image_scale=SCALE)
    )


def test_a_run_that_fails_leaves_no_image_features(pictured):
    adata, _, _ = pictured
    method = parcella.Adaptive(image=MEAN_COLOUR)
    with pytest.raises(InputError, match="absent"):
        found(adata, method=method, image=True, views="absent")
    assert {"X_image", "image_features"}.isdisjoint([*adata.obsm, *adata.uns])
    assert found(adata, method=method, image=True).obsm["X_image"].shape == (500, 3)


def test_genes_without_a_symbol_reach_the_report(layered, tmp_path):
    layered.var.index = layered.var_names.where(np.arange(120) % 2 == 0)
    parcella.write_report(found(layered), tmp_path / "report.html")
    best = parcella.markers(layered, "1")["gene"].dropna()
    assert best[best != "nan"].iloc[0] in (tmp_path / "report.html").read_text()


def test_the_command_saves_a_result_from_an_untidy_file(pictured, ari, tmp_path):
    """https://github.com/scverse/squidpy/issues/727"""
    adata, entry, _ = pictured
    matrix = pd.DataFrame(np.eye(3), columns=list("012"))
    entry["scalefactors"] = {"transformation_matrix": matrix, "tissue_hires_scalef": [SCALE]}
    adata.obs_names = [f"s{n % 250}" for n in range(500)]
    adata.var_names = [*"abcdefghij"] * 12
    adata.obs["domain"], adata.uns["domain"] = 0, "from another tool"
    adata.obs.index.name = "domain_scale"
    adata.write_h5ad(tmp_path / "a.h5ad")
    assert main(["run", f"{tmp_path}/a.h5ad", "--out", f"{tmp_path}/out", "--domains", "4"]) == 0
    result = anndata.read_h5ad(tmp_path / "out" / "result.h5ad")
    assert ari(result) > 0.95
    assert list(pd.read_csv(tmp_path / "out" / "domains.csv")["spot"]) == list(adata.obs_names)


def test_sections_moved_for_stitching_keep_their_place_in_the_image(pictured):
    adata, entry, _ = pictured
    study = joined({"a": adata, "b": adata})
    study.uns["spatial"] = {"a": entry, "b": entry}
    study.obsm["frame"] = study.obsm["spatial"] + np.repeat([[0, 0], [2500, 0]], 500, axis=0)
    method = parcella.Adaptive(image=MEAN_COLOUR)
    found(study, method=method, image=True, spatial_key="frame", stitch=True)
    np.testing.assert_array_equal(study.obsm["X_image"][:500], study.obsm["X_image"][500:])
    np.testing.assert_array_equal(scenes(Stored(study))[1].points, adata.obsm["spatial"])
