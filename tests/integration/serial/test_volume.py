import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from matplotlib import pyplot
from scipy import ndimage

import parcella
from parcella.cli import main
from parcella.core.tissue import Frame
from parcella.datasets import simulate


@pytest.fixture(scope="module")
def faint():
    """Four sections of the same layers, each too noisy by itself."""
    study = simulate(n_spots=3000, n_genes=150, n_domains=4, effect=0.5, random_state=1)
    study.obs["section"] = np.random.default_rng(0).integers(4, size=study.n_obs).astype(str)
    return study


def at_heights(study, gap):
    study = study.copy()
    z = pd.factorize(study.obs["section"], sort=True)[0] * float(gap)
    study.obsm["spatial"] = np.column_stack([study.obsm["spatial"], z])
    return study


def test_a_stitched_stack_is_joined_alike_at_any_wide_gap(faint, ari):
    near, far = (
        parcella.find_domains(at_heights(faint, gap), 4, stitch=True, copy=True)
        for gap in (500, 1e6)
    )
    assert near.obs["domain"].equals(far.obs["domain"])
    assert "(0 with 1, 1 with 2, 2 with 3)" in " ".join(far.uns["domain"]["inferred"])
    assert ari(far) > ari(parcella.find_domains(faint, 4, copy=True)) + 0.02


def test_thick_sections_are_joined_at_their_faces(series):
    study = at_heights(series("ab"), 5000)
    study.obsm["spatial"][:, 2] += np.random.default_rng(0).uniform(0, 200, study.n_obs)
    parcella.find_domains(study, 5, stitch=True)
    assert "across sections (a with b)" in " ".join(study.uns["domain"]["inferred"])


@pytest.mark.parametrize(
    ("degrees", "shift", "verdict"), [(0, 1e5, "not joined"), (25, 0, "joined weakly")]
)
def test_stitching_warns_of_sections_that_are_not_aligned(
    series, move, caplog, degrees, shift, verdict
):
    study = series("ab")
    move(study, "b", degrees, shift=shift)
    parcella.find_domains(at_heights(study, 500), 5, stitch=True)
    assert "Sections 'a' and 'b' agree by only" in caplog.text
    assert f"so they are {verdict}" in caplog.text


def test_links_across_weigh_as_much_as_the_sections_agree(series, move):
    seen = []

    class Watching(parcella.Adaptive):
        def embed(self, tissue, **options):
            seen.append(tissue)
            return super().embed(tissue, **options)

    study = series("ab")
    for degrees in 0, 25:
        move(study, "b", degrees)
        parcella.find_domains(at_heights(study, 500), 5, stitch=True, method=Watching())
    lent = []
    for tissue in seen:
        upper = (tissue.points[:, 2:] > 0).astype(np.float32)
        (frame,) = tissue.frames.map(Frame.with_features, upper).parts
        lent.append(frame.diffusion.capped(1).smooth(upper)[upper == 0].mean())
    good, poor = (tissue.joins[0].agreement for tissue in seen)
    assert good > 0.9 > 0.75 > poor
    # A step goes half way to the mean of about 7 neighbours in the section and 3.6 across.
    assert lent == pytest.approx([1.8 * w / (7 + 3.6 * w) for w in (good, poor)], rel=0.2)


@pytest.fixture(scope="module")
def volume(series, move):
    study = series()
    move(study, "b", 80, mirrored=True, shift=9000)
    parcella.align(study, z=[0, 10, 50])
    parcella.find_domains(study, 6, spatial_key="spatial_3d")
    return study


def test_a_saved_volume_is_reused_and_gives_a_model(volume, tmp_path, monkeypatch, ari):
    volume.write_h5ad(tmp_path / "volume.h5ad")
    again = anndata.read_h5ad(tmp_path / "volume.h5ad")
    monkeypatch.delattr(parcella.Adaptive, "embed")
    parcella.find_domains(again, 6, spatial_key="spatial_3d", stitch=True)
    assert again.obs["domain"].equals(volume.obs["domain"])
    assert list(again.uns["domain"]["inferred"]) == volume.uns["domain"]["inferred"]
    predicted = parcella.Model.from_result(again).predict(again, copy=True).obs["domain"]
    assert (predicted == volume.obs["domain"]).mean() > 0.85
    assert ari(volume) > 0.7


def test_exports_keep_the_original_coordinates(volume):
    table = parcella.io.domain_table(volume)
    assert "z" not in table
    assert np.array_equal(table[["x", "y"]], volume.obsm["spatial"])


def test_some_sections_can_be_dropped_after_aligning_but_none_added(volume):
    fewer = volume[volume.obs["section"] != "b"].copy()
    parcella.find_domains(fewer, 4, spatial_key="spatial_3d")
    assert "(a with c)" in " ".join(fewer.uns["domain"]["inferred"])
    fewer.obs["section"] = fewer.obs["section"].cat.rename_categories({"c": "d"})
    with pytest.raises(parcella.InputError, match="'d' was not aligned"):
        parcella.find_domains(fewer, 4, spatial_key="spatial_3d")


def voxels(labels, heights, pitch=10.0):
    """An AnnData as `find_domains(stitch=True)` leaves it, from an array of (z, y, x)."""
    z, y, x = np.indices(labels.shape).reshape(3, -1)
    obs = pd.DataFrame({"section": z.astype(str), "domain": labels.ravel().astype(str)})
    turned = (x + 1j * y) * pitch * np.exp(0.3j)
    points = np.column_stack([turned.real, turned.imag, np.array(heights)[z]])
    uns = {"domain": {"params": {"stitch": True}}}
    return AnnData(obs=obs.rename(index=str), obsm={"spatial": points}, uns=uns)


def test_volumes_are_those_of_the_solids():
    z, y, x = np.indices((21, 45, 45))
    ball = (2 * z - 20) ** 2 + (y - 22) ** 2 + (x - 22) ** 2 < 18**2
    table = parcella.biology.volumes(voxels(ball, 20 * np.arange(21))).set_index("domain")
    assert table.at["True", "volume"] == pytest.approx(4 / 3 * np.pi * 180**3, rel=0.02)
    assert table["volume"].sum() == pytest.approx(450 * 450 * 420, rel=0.01)
    assert table["n_sections"].tolist() == [21, 17]
    uneven = parcella.biology.volumes(voxels(z[:3], [0, 10, 100]))
    assert uneven["volume"].to_numpy() == pytest.approx(450**2 * np.array([10, 50, 90]), rel=0.01)


def test_dense_cells_take_no_more_volume_than_sparse_ones():
    rng = np.random.default_rng(0)
    plane = rng.uniform(0, 500, (6000, 2))
    plane = plane[(plane[:, 0] < 250) | (rng.random(6000) < 0.4)]
    study = voxels(np.tile(plane[:, 0] < 250, (2, 1, 1)), [0, 10])
    study.obsm["spatial"][:, :2] = np.tile(plane, (2, 1))
    assert parcella.biology.volumes(study)["volume"].tolist() == pytest.approx(
        [2.5e6] * 2, rel=0.07
    )


def test_pieces_are_those_of_scipy():
    labels = np.random.default_rng(0).random((4, 6, 6)) < 0.25
    labels = labels.repeat(4, axis=1).repeat(4, axis=2)
    study, touching = voxels(labels, [0, 500, 1000, 1500]), np.zeros((3, 3, 3), bool)
    touching[1], touching[:, 1, 1] = True, True
    expected, count = ndimage.label(labels, touching)
    found = parcella.biology.pieces(study).to_numpy()[labels.ravel()]
    assert found.max() == count == len(set(zip(found, expected[labels], strict=True)))
    sizes = np.bincount(found)[1:]
    assert sizes.tolist() == sorted(sizes, reverse=True)
    row = parcella.biology.volumes(study).iloc[1]
    assert (row["n_pieces"], row["largest_piece"]) == (count, sizes[0] / labels.sum())


def test_a_volume_needs_a_stack_and_its_heights(series):
    study = series("ab")
    for analysis in parcella.biology.volumes, parcella.pl.stack, parcella.pl.overlay:
        with pytest.raises(parcella.InputError, match=r"run parcella\.align first"):
            analysis(study, key="annotation")
    parcella.align(study)
    table = parcella.biology.volumes(study, key="annotation")
    assert table["volume"].isna().all()
    shares = study.obs["annotation"].value_counts(normalize=True)[table["domain"]]
    assert table["share"].tolist() == pytest.approx(shares.tolist(), abs=0.03)


def test_the_figures_show_the_aligned_spots(volume):
    ax = parcella.pl.stack(volume)
    assert ax.get_zticks().tolist() == [0, 10, 50]
    assert [tick.get_text() for tick in ax.get_zticklabels()] == ["a\n0", "b\n10", "c\n50"]
    assert len(parcella.pl.overlay(volume)) == 2
    ax = parcella.pl.overlay(volume, "b", key="domain")
    for name, drawn in zip("ab", ax.collections, strict=True):
        aligned = volume.obsm["spatial_3d"][volume.obs["section"] == name, :2]
        assert np.array_equal(drawn.get_offsets(), aligned)
    assert ax.get_title().startswith("b on a\nagreement")
    with pytest.raises(parcella.InputError, match="'a' lies on no other"):
        parcella.pl.overlay(volume, "a")
    pyplot.close("all")


@pytest.mark.parametrize("draw", [parcella.pl.stack, parcella.pl.overlay])
def test_the_figures_take_the_options_of_maps(volume, draw):
    name = volume.obs["domain"].iloc[0]
    x, y = volume.obsm["spatial_3d"][0, :2]
    crop = x - 500, x + 500, y - 500, y + 500
    options = {"groups": name, "palette": {name: "black"}, "alpha": 0.5, "outline": "red"}
    ax = np.ravel(draw(volume, key="domain", crop=crop, title="A", ncols=1, **options))[0]
    ax.figure.canvas.draw()
    assert ax.get_xlim() == pytest.approx(crop[:2])
    assert [dot.get_color() for dot in ax.get_legend().legend_handles] == ["#000000"]
    assert [0, 0, 0, 0.5] in np.vstack([c.get_facecolor() for c in ax.collections[::2]]).tolist()
    pyplot.close("all")


def test_the_command_aligns_the_sections_of_a_sheet(series, move, tmp_path):
    study = series()
    move(study, "b", 150, mirrored=True)
    for name in "abc":
        study[study.obs["section"] == name].copy().write_h5ad(tmp_path / f"{name}.h5ad")
    (tmp_path / "sheet.csv").write_text("path,Z\nc.h5ad,100\na.h5ad,0\nb.h5ad,20\n")
    command = ["run", str(tmp_path / "sheet.csv"), "--domains", "5", "--out", str(tmp_path / "out")]
    assert main([*command, "--warp"]) != 0
    assert main([*command, "--align"]) == 0
    table = pd.read_csv(tmp_path / "out" / "alignment.csv")
    assert table["section"].tolist() == list("abc")
    assert table["z"].tolist() == [0, 20, 100]
    assert table["mirrored"].tolist() == [False, True, False]
    assert (pd.read_csv(tmp_path / "out" / "volumes.csv")["volume"] > 0).sum() == 5
    assert (tmp_path / "out" / "stack.png").exists()
    assert not (tmp_path / "out" / "group_shares.csv").exists()
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "The sections a, b, c were aligned and joined" in page
