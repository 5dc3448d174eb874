import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import parcella
from parcella.adapters.overlaid import place
from parcella.cli import main


def found(adata):
    return place(adata, np.asarray(adata.obsm["spatial"], float), "spatial", None)


def at(points, ids=None, **columns):
    ids = np.arange(len(points)).astype(str) if ids is None else ids
    return AnnData(obs=pd.DataFrame(columns, index=ids), obsm={"spatial": points})


def grid(rng, side=30, hexagonal=True):
    row, column = np.divmod(np.arange(side**2), side)
    points = np.c_[column + row % 2 / 2, row * 0.866] if hexagonal else np.c_[column, row]
    return points + rng.normal(0, 0.004, points.shape)


def cells(rng, side=30):
    """Scattered, but no closer than half of their spacing."""
    return grid(rng, side) + rng.uniform(-0.25, 0.25, (side**2, 2))


def assert_sections(placement, expected):
    pairs = set(zip(placement.sections, expected, strict=True))
    assert len(pairs) == len(set(expected)) == len(placement.sections.categories)


@pytest.mark.parametrize("hexagonal", [True, False])
@pytest.mark.parametrize("side", [20, 30, 55])
def test_a_straight_cut_through_an_exact_grid_makes_no_sections(side, hexagonal):
    row, column = np.divmod(np.arange(side**2), side)
    points = np.c_[column + row % 2 / 2, row * 0.75**0.5] if hexagonal else np.c_[column, row]
    cuts = {f"above {each}": row > each for each in range(side - 1)}
    for pitch in 0.1, 0.7, 1.3, 13.7, 100:
        assert not found(at(points * pitch, **cuts)).inferred


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("make", [grid, cells])
def test_the_column_that_separates_is_found_among_others(make, seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([2, 3, 6, 20])
    parts = [make(rng, rng.integers(15, 32)) + rng.uniform(0, 4, 2) * (seed % 3) for _ in range(n)]
    which = np.repeat(np.arange(n), list(map(len, parts)))
    kind = rng.integers(4, size=len(which))
    columns = {"type": kind, "type_by_slide": 4 * which + kind, "arm": which % 2, "tissue": which}
    adata = at(np.concatenate(parts) * rng.lognormal(0, 3), **columns)
    order = rng.permutation(len(which))
    assert_sections(found(adata[order]), which[order])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("make", [grid, cells, lambda rng: grid(rng, hexagonal=False) * [1, 3]])
def test_no_column_divides_one_section(make, seed):
    rng = np.random.default_rng(seed)
    points = make(rng)
    row, column = np.divmod(np.arange(900), 30)
    columns = {f"type{k}": rng.integers(k, size=900) for k in (2, 3, 5, 10, 30)}
    columns |= {"row": row, "column": column, "batch": rng.integers(2, size=900)}
    adata = at(points, fov=row // 10 * 3 + column // 10, **columns)
    assert (found(adata).library_key, found(adata).inferred) == (None, ())


@pytest.mark.parametrize(("name", "expected"), [("sample", "sample"), ("cell_type", None)])
def test_points_without_a_body_need_the_column_to_say_what_it_is(name, expected):
    rng = np.random.default_rng(0)
    assert (
        found(at(rng.random((2000, 2)), **{name: np.arange(2000) // 1000})).library_key == expected
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("stored", ["X", "X_pca"])
def test_shuffled_overlapping_cells_are_parted_only_if_the_tissues_differ(stored, dimensions, seed):
    rng = np.random.default_rng(seed)
    points, batch = rng.random((2000, dimensions)), rng.integers(2 + seed, size=2000)
    rates = rng.lognormal(0, 0.7, (5, 30))
    for turned, expected in (0, None), (batch, "batch"):
        counts = rng.poisson(rates[((points[:, 0] * 5).astype(int) + turned) % 5])
        adata = at(points, batch=batch)
        if stored == "X":
            adata = AnnData(counts, adata.obs, obsm={"spatial": points})
        else:
            adata.obsm[stored] = counts - counts.mean(axis=0)
        assert found(adata).library_key == expected


def test_a_column_that_names_the_entries_needs_no_other_proof():
    rng = np.random.default_rng(0)
    adata = at(rng.random((2000, 2)), origin=rng.choice(["a", "b"], 2000))
    adata.uns["spatial"] = {"a": {}, "b": {}}
    assert found(adata).library_key == "origin"


def test_the_planes_of_a_stack_stay_one_volume():
    rng = np.random.default_rng(0)
    level = np.repeat(range(4), 900)
    points = np.c_[np.concatenate([cells(rng) for _ in range(4)]), level * 0.05]
    assert found(at(points, slice=level)).library_key is None
    assert found(at(points[:, :2], slice=level)).library_key == "slice"


@pytest.mark.parametrize("form", ["{}-1_{}", "{}-{}", "{1}_x_{0}-1", "{}-1-s_{}", "{}-1"])
@pytest.mark.parametrize("kind", [object, "category", "string[pyarrow]"])
def test_merged_barcodes_name_the_sections(form, kind):
    rng = np.random.default_rng(0)
    barcodes = sorted("".join(row) for row in rng.choice(list("ACGT"), (900, 16)))
    ids = [form.format(barcode, n) for n in (1, 2, 3) for barcode in barcodes]
    adata = at(np.tile(grid(rng), (3, 1)), original_id=ids)
    adata.obs["original_id"] = adata.obs["original_id"].astype(kind)
    assert_sections(found(adata), np.repeat([1, 2, 3], 900))


def test_two_columns_may_be_needed():
    rng = np.random.default_rng(0)
    which = np.repeat(range(4), 900)
    points = np.concatenate([cells(rng) + rng.random(2) for _ in range(4)])
    placement = found(at(points, section=which // 2, animal=which % 2))
    assert_sections(placement, which)
    assert placement.library_key == "section_found"


@pytest.mark.parametrize("stored", ["obsm", "obs"])
@pytest.mark.parametrize(("gap", "direction"), [(0, 1), (0, -1), (10, 1)])
def test_fields_that_touch_are_put_side_by_side(stored, gap, direction):
    points = cells(np.random.default_rng(0), 60) + 0.3
    corners = points // 20
    local = (points - 20 * corners) * [1, direction]
    adata = at(local, fov=corners @ [1, 4])
    if stored == "obsm":
        adata.obsm["spatial_fov"] = points + gap * corners
    else:
        adata.obs[["CenterX_global_px", "CenterY_global_px"]] = points + gap * corners
    placement = found(adata)
    np.testing.assert_array_equal(placement.points, local if gap else points)
    assert placement.library_key == ("fov" if gap else None)


def test_real_cell_types_are_not_sections_and_real_sections_are(shared_data):
    for name, column in [
        ("spleen_cell_types/BALBc1", "batch"),
        ("references/hypothalamus/cells", "batch"),
        ("osmfish_cortex/section", "batch"),
        ("unlabelled/starmap_3d", "batch"),
    ]:
        adata = anndata.read_h5ad(shared_data / f"{name}.h5ad")
        adata.obs[column] = np.arange(adata.n_obs) % 2
        assert found(adata).library_key is None
        points = adata.obsm["spatial"] - adata.obsm["spatial"].mean(axis=0)
        points[1::2, :2] *= -1
        adata.obsm["spatial"] = points
        assert found(adata).library_key == column
    for folder in "merfish_hypothalamus", "starmap_mpfc", "heart_fetal":
        parts = list(map(anndata.read_h5ad, sorted((shared_data / folder).glob("*.h5ad"))))
        points = [part.obsm["spatial"] - part.obsm["spatial"].mean(axis=0) for part in parts]
        which = np.repeat(range(len(parts)), list(map(len, parts)))
        region = np.concatenate([part.obs["annotation"].astype(str) for part in parts])
        assert found(at(np.concatenate(points), region=region, x=which)).library_key == "x"


@pytest.fixture
def merged(layered):
    mirrored = layered.copy()
    mirrored.obsm["spatial"] = layered.obsm["spatial"][:, ::-1]
    return anndata.concat([layered, mirrored], index_unique="_")


def test_the_command_and_python_agree_and_say_so(merged, ari, tmp_path):
    merged.write_h5ad(tmp_path / "a.h5ad")
    assert main(["run", f"{tmp_path}/a.h5ad", "--out", f"{tmp_path}/out", "--domains", "4"]) == 0
    parcella.find_domains(merged, 4)
    result = anndata.read_h5ad(tmp_path / "out" / "result.h5ad")
    assert ari(merged) > 0.95
    for adata in merged, result:
        assert list(adata.obs["section"]) == ["0"] * 500 + ["1"] * 500
        assert "on top of each other" in adata.uns["domain"]["inferred"][0]
    assert list(result.obs["domain"]) == list(merged.obs["domain"])


def test_the_inference_can_be_overruled(merged, tmp_path):
    merged.write_h5ad(tmp_path / "a.h5ad")
    for adata in merged, parcella.read(tmp_path / "a.h5ad"):
        parcella.find_domains(adata, 4, library_key=False)
        adata.write_h5ad(tmp_path / "b.h5ad")
        table = parcella.io.domain_table(anndata.read_h5ad(tmp_path / "b.h5ad"))
        assert table["section"].nunique() == 1


def test_merged_files_keep_their_sections_when_joined(merged, tmp_path):
    merged.uns["spatial"] = {"all": {"scalefactors": {"microns_per_pixel": 0.5}}}
    merged.write_h5ad(path := tmp_path / "a.h5ad")
    study = parcella.read({"a": path, "b": path})
    assert list(study.obs["section"].cat.categories) == ["a_0", "a_1", "b_0", "b_1"]
    assert study.uns["spatial"]["b_1"]["scalefactors"] == {"microns_per_pixel": 0.5}
