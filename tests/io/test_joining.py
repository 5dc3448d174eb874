import anndata
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import parcella


def read_all(folder, **sections):
    for name, adata in sections.items():
        adata.write_h5ad(folder / f"{name}.h5ad")
    return parcella.read([folder / f"{name}.h5ad" for name in sections])


def test_repeated_barcodes_stay_traceable_and_images_stay_with_their_section(tissue, tmp_path):
    adata = parcella.read([tissue.visium(tmp_path / "b/outs"), tissue.tables(tmp_path / "a")])
    assert adata.obs_names.is_unique
    assert list(adata.obs["original_id"]) == tissue.ids * 2
    assert list(adata.obs["section"]) == ["b"] * 24 + ["a"] * 24
    assert adata.uns["spatial"]["b"]["metadata"]["platform"] == "Visium"
    np.testing.assert_array_equal(adata.X.toarray(), np.vstack([tissue.counts] * 2))
    adata.write_h5ad(tmp_path / "both.h5ad")
    pd.testing.assert_frame_equal(anndata.read_h5ad(tmp_path / "both.h5ad").obs, adata.obs)


def test_genes_match_by_symbol_id_or_case_in_any_order(tissue, tmp_path):
    both, ids, capitals = (tissue.anndata() for _ in range(3))
    both.var["gene_ids"] = tissue.gene_ids
    ids.var_names = [f"{name}.7" for name in tissue.gene_ids]
    capitals.var_names = capitals.var_names.str.upper()
    adata = read_all(tmp_path, ids=ids[:, ::-1].copy(), both=both, caps=capitals[:, 1:].copy())
    expected = np.vstack([tissue.counts[:, 1:]] * 3)
    np.testing.assert_array_equal(adata[:, tissue.genes[1:]].X.toarray(), expected)
    assert adata.n_vars == 12


def test_ids_win_over_symbols_that_changed(tissue, tmp_path):
    old, new = tissue.anndata(), tissue.anndata()
    old.var["gene_ids"] = new.var["gene_ids"] = tissue.gene_ids
    new.var_names = ["Renamed", *tissue.genes[1:]]
    assert list(read_all(tmp_path, old=old, new=new).var_names) == tissue.genes


def test_a_repeated_symbol_is_summed_when_no_id_tells_it_apart(tissue, tmp_path):
    tissue.tables(tmp_path / "a")
    tissue.genes[11] = "Gene0"
    adata = parcella.read([tmp_path / "a", tissue.tables(tmp_path / "b")])
    np.testing.assert_array_equal(
        adata.X[24:, 0].toarray().ravel(), tissue.counts[:, [0, 11]].sum(1)
    )


def test_too_few_shared_genes_shows_both_lists(tissue, tmp_path):
    other = tissue.anndata()
    other.var_names = tissue.gene_ids
    with pytest.raises(parcella.InputError, match=r"'a' has 12 \(Gene0.*'b' has 12 \(ENSG"):
        read_all(tmp_path, a=tissue.anndata(), b=other)


def test_a_logged_section_joins_a_raw_one_as_counts(tissue, tmp_path):
    logged = tissue.anndata()
    logged.X = np.log1p(logged.X / logged.X.sum(axis=1, keepdims=True) * 1e4)
    adata = read_all(tmp_path, raw=tissue.anndata(), logged=logged)
    np.testing.assert_allclose(adata.X[24:].toarray(), tissue.counts)


def test_names_come_from_a_dict_or_from_folders_that_differ(tissue, tmp_path):
    paths = [tmp_path / donor / "data.h5ad" for donor in ("d1", "d2")]
    for path in paths:
        path.parent.mkdir()
        tissue.anndata().write_h5ad(path)
    assert list(parcella.read(paths).obs["section"].unique()) == ["d1_data", "d2_data"]
    assert list(parcella.read({"x": paths[0], "y": paths[1]}).obs["section"].unique()) == ["x", "y"]
    with pytest.raises(parcella.InputError, match="two sections are named"):
        parcella.read([paths[0], paths[0]])


@pytest.mark.parametrize(
    "text",
    [
        "path,name,donor\ndata/a,first,01\ndata/b,second\n",
        "\ufeffStudy;;\r\n\r\nPath ; NAME;donor;\r\ndata\\a; first;01;\r\n;;;\r\ndata\\b;second;;",
    ],
)
def test_sample_sheet(tissue, tmp_path, text):
    for name in "ab":
        tissue.visium(tmp_path / "data" / name)
    (tmp_path / "sheet.csv").write_bytes(text.encode())
    obs = parcella.read(tmp_path / "sheet.csv").obs
    assert list(obs["section"]) == ["first"] * 24 + ["second"] * 24
    assert list(obs["donor"][:24]) == ["01"] * 24
    assert obs["donor"][24:].isna().all()


def test_a_sheet_gives_one_section_an_image_and_another_its_coordinates(tissue, tmp_path):
    tissue.tables(tmp_path / "t")
    tissue.anndata().write_h5ad(tmp_path / "a.h5ad")
    Image.new("RGB", (250, 80)).save(tmp_path / "a.jpg")
    (tmp_path / "sheet.csv").write_text(
        "Path;Image;Image scale;Coordinates\na.h5ad;a.jpg;0,1;\nt/counts.csv;;;t/positions.csv\n"
    )
    adata = parcella.read(tmp_path / "sheet.csv")
    np.testing.assert_array_equal(adata.obsm["spatial"], np.vstack([tissue.xy] * 2))
    assert adata.uns["spatial"]["a"]["metadata"]["source_image_scalef"] == 0.1
    assert not adata.uns["spatial"]["counts"]["images"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,name\na,x\nmissing,y\n", "line 3: the path 'missing' does not exist"),
        ("path,name,group\na,x,Treated\na,y,treated\n", "spells one value as"),
        ("path,name\na,x,y\n", "line 2 has more cells"),
        ("path,name\n", "lists no section"),
        ("folder,name\na,x\n", "needs a column 'path'"),
    ],
)
def test_bad_sample_sheets(tissue, tmp_path, text, cause):
    tissue.visium(tmp_path / "a")
    (tmp_path / "sheet.csv").write_text(text)
    with pytest.raises(parcella.InputError, match=rf"sheet\.csv.*{cause}"):
        parcella.read(tmp_path / "sheet.csv")


def test_an_accent_typed_in_two_ways_is_one_condition(tissue, tmp_path):
    for name in "ab":
        tissue.anndata().write_h5ad(tmp_path / f"{name}.h5ad")
    sheet = "path,condition\na.h5ad,trait\u00e9\nb.h5ad,traite\u0301\n"
    (tmp_path / "sheet.csv").write_text(sheet, encoding="utf-8")
    assert set(parcella.read(tmp_path / "sheet.csv").obs["condition"]) == {"traité"}
