"""Any stored form of the counts goes in, and the result works in the ecosystem's own tools."""

import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from PIL import Image
from scipy import sparse

import parcella
from parcella.adapters import inputs
from parcella.adapters.spatial_data import spatial_table
from parcella.adapters.stored import Stored

pytestmark = pytest.mark.filterwarnings(
    "ignore:(Writing zarr v2 data|zarr v3 autosharding):UserWarning",
    "ignore:The set_(bad|over|under) function:PendingDeprecationWarning",
    "ignore:.* is not a valid key:SyntaxWarning",
)


@pytest.fixture(scope="module")
def simulated():
    return parcella.datasets.simulate("layers", n_spots=400, n_genes=60, n_domains=3)


@pytest.fixture(scope="module")
def result(simulated):
    adata = simulated.copy()
    parcella.find_domains(adata, [3, 4])
    return adata


@pytest.mark.filterwarnings("ignore::anndata.ImplicitModificationWarning")
@pytest.mark.parametrize(
    "form", ["dense", "dense int", "csc", "float64", "uint16", "view", "backed", "backed dense"]
)
def test_every_form_of_the_same_counts_gives_the_same_labels(simulated, result, tmp_path, form):
    adata, counts = simulated.copy(), simulated.X.toarray()
    adata.X = {
        "dense": np.asfortranarray(counts),
        "dense int": counts.astype(np.int64),
        "backed dense": counts,
        "csc": sparse.csc_matrix(counts),
        "float64": sparse.csr_array(counts, dtype=np.float64),
    }.get(form, sparse.csr_matrix(counts, dtype=np.uint16))
    if form == "view":
        adata = anndata.concat({"a": adata, "b": adata}, index_unique="-")[: adata.n_obs]
    if form.startswith("backed"):
        adata.write_h5ad(tmp_path / "a.h5ad")
        adata = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    parcella.find_domains(adata, [3, 4])
    assert list(adata.obs["domain"]) == list(result.obs["domain"])


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_the_result_survives_being_saved(result, tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    getattr(result, f"write_{suffix}")(path)
    again = parcella.read(path)
    pd.testing.assert_frame_equal(again.obs, result.obs)
    np.testing.assert_array_equal(again.obsm["X_domain"], result.obsm["X_domain"])
    np.testing.assert_equal(again.uns["domain"]["params"], result.uns["domain"]["params"])
    assert list(again.uns["domain_colors"]) == list(result.uns["domain_colors"])


@pytest.mark.filterwarnings("ignore:.*squidpy.pl.spatial_scatter:FutureWarning")
@pytest.mark.parametrize("library", ["scanpy", "squidpy"])
def test_scanpy_and_squidpy_plot_it_in_its_own_colours(tissue, tmp_path, library):
    folder = tissue.visium(tmp_path)
    Image.new("RGB", (240, 80), "pink").save(folder / "spatial/tissue_hires_image.png")
    scales = '{"tissue_hires_scalef": 0.1, "spot_diameter_fullres": 130}'
    (folder / "spatial/scalefactors_json.json").write_text(scales)
    adata = parcella.read(folder)
    parcella.find_domains(adata, 2)
    expected = [adata.uns["domain_colors"][code] for code in adata.obs["domain"].cat.codes]
    figure, ax = pyplot.subplots()
    if library == "scanpy":
        import scanpy

        scanpy.pl.spatial(adata, color="domain", ax=ax, show=False)
    else:
        squidpy = pytest.importorskip("squidpy")
        squidpy.pl.spatial_scatter(adata, color="domain", ax=ax)
    figure.canvas.draw()
    pyplot.close(figure)
    assert len(ax.images) == 1
    assert [to_hex(colour) for colour in ax.collections[0].get_facecolors()] == expected


def test_stored_repeats_are_made_unique_and_coordinates_found_in_obs(tissue, tmp_path):
    adata = tissue.anndata()
    adata.obs[["X_centroid", "Y_centroid"]] = adata.obsm.pop("spatial").astype(str)
    adata.obs.index, adata.var.index = ["a", "b"] * 12, ["Gene"] * 12
    with pytest.warns(UserWarning, match="not unique"):
        adata.copy().write_h5ad(tmp_path / "a.h5ad")
    adata = parcella.read(tmp_path / "a.h5ad")
    assert adata.obs_names.is_unique
    assert adata.var_names.is_unique
    assert list(adata.obs["original_id"]) == ["a", "b"] * 12
    np.testing.assert_array_equal(adata.obsm["spatial"], tissue.xy)


@pytest.mark.filterwarnings("ignore:Call to deprecated class Scaler:DeprecationWarning")
def test_spatialdata_objects_and_stores(tissue, tmp_path):
    from spatialdata import SpatialData
    from spatialdata.models import ShapesModel, TableModel
    from spatialdata.transformations import Translation

    shapes = {
        name: ShapesModel.parse(
            tissue.xy[rows][::-1] - shift,
            geometry=0,
            radius=5,
            transformations={"global": Translation([shift, shift], ("x", "y"))},
        )
        for name, rows, shift in [("left", slice(12), 0), ("right", slice(12, None), 500)]
    }
    linked = tissue.anndata()
    linked.obsm["spatial"] *= 0  # local to each element, so of no use
    linked.obs["region"] = pd.Categorical(np.repeat(["left", "right"], 12))
    linked.obs["instance"] = np.tile(np.arange(12)[::-1], 2)
    linked = TableModel.parse(linked, list(shapes), "region", "instance")
    tables = {"linked": linked, "plain": TableModel.parse(tissue.anndata())}
    sdata = SpatialData(shapes=shapes, tables=tables)

    table, coordinates, region_key = spatial_table(sdata, "linked")
    assert (table is linked, region_key) == (True, "region")
    np.testing.assert_allclose(coordinates, tissue.xy)
    sdata.write(tmp_path / "s.zarr")
    for name in tables:
        adata = parcella.read(tmp_path / "s.zarr", table_key=name)
        np.testing.assert_allclose(adata.obsm["spatial"], tissue.xy)
        assert ("section" in adata.obs) == (name == "linked")
    parcella.find_domains(sdata, 2, table_key="linked")
    assert set(linked.obs["domain"]) == {"1", "2"}
    assert "domain" not in sdata["plain"].obs
    with pytest.raises(parcella.InputError, match=r"tables \['linked', 'plain'\]"):
        parcella.read(tmp_path / "s.zarr")


def test_a_scale_that_the_file_lacks_can_be_given(layered, tmp_path):
    plain = parcella.biology.boundary_distance(layered, "Layer 1", key="annotation")
    del layered.uns["spatial"]
    layered.write_h5ad(path := tmp_path / "a.h5ad")
    for source in path, {"a": path, "b": path}:
        adata = parcella.read(source, microns_per_unit=0.5)
        distances = parcella.biology.boundary_distance(adata, "Layer 1", key="annotation")
        assert distances.attrs["unit"] == "µm"
        np.testing.assert_allclose(distances[-500:], plain / 2)


@pytest.mark.parametrize("through", ["parcella", "anndata"])
def test_seuratdisks_scaled_genes_beside_a_raw_whose_names_are_a_column(layered, tmp_path, through):
    counts, path = layered.X, tmp_path / "a.h5ad"
    variable = layered[:, 50:].copy()
    variable.X = variable.X.toarray() - 1.5
    variable.write_h5ad(path)
    with h5py.File(path, "r+") as file:
        file.attrs.clear()
        file.pop("raw", None)
        anndata.io.write_elem(file.create_group("raw"), "X", counts)
        file["raw/var/_index"] = np.array(layered.var_names, dtype=h5py.string_dtype())
    with warnings.catch_warnings(action="ignore"):  # about the old format
        adata = parcella.read(path) if through == "parcella" else anndata.read_h5ad(path)
    assert (inputs.counts(adata).read() != counts[:, 50:]).nnz == 0
    parcella.io.write_h5ad(adata, tmp_path / "b.h5ad")
    assert list(anndata.read_h5ad(tmp_path / "b.h5ad").raw.var_names) == list(layered.var_names)


@pytest.mark.parametrize("values", [None, "log2"])
def test_joined_logarithms_are_undone_once_and_that_is_said(layered, tmp_path, values):
    counts = layered.X.toarray()
    layered.X = np.log2(counts + 1)
    layered.write_h5ad(path := tmp_path / "a.h5ad")
    study = parcella.read({"a": path, "b": path}, values=values)
    parcella.find_domains(study, 4, values=values)
    np.testing.assert_array_equal(Stored(study).counts().read().toarray()[500:], counts)
    assert sum("are logarithms" in said for said in study.uns["domain"]["inferred"]) == 1
