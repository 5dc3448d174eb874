import anndata
import numpy as np
import pytest
from anndata import AnnData
from scipy import sparse

import parcella
from parcella.adapters.absent_genes import sightings, were_filled_in
from parcella.adapters.measured import stored_panels


@pytest.fixture
def panels(layered):
    """Two sections of one tissue. The second lacks 60 of the 120 genes."""
    other = layered[:, ::2].copy()
    other.obsm["spatial"] = layered.obsm["spatial"] + 1e4
    return {"a": layered, "b": other}


def outer(parts, label="section"):
    return anndata.concat(parts, join="outer", label=label, index_unique="_")


@pytest.mark.parametrize("label", ["section", "slide"])
def test_an_outer_join_gives_the_markers_that_read_gives(panels, label, tmp_path):
    for name, part in panels.items():
        part.write_h5ad(tmp_path / f"{name}.h5ad")
    study = parcella.read([tmp_path / "a.h5ad", tmp_path / "b.h5ad"])
    joined = outer(panels, label)[:, study.var_names].copy()
    parcella.find_domains(study, 4)
    for _ in range(2):
        parcella.find_domains(joined, 4, library_key=label)
        assert 'uns["absent_genes"] = "zero"' in " ".join(joined.uns["domain"]["inferred"])
    joined.write_h5ad(tmp_path / "joined.h5ad")
    joined = anndata.read_h5ad(tmp_path / "joined.h5ad")
    np.testing.assert_array_equal(joined.varm["measured"], study.varm["measured"])
    assert parcella.markers(joined).equals(parcella.markers(study))


def test_labels_from_elsewhere_are_tested_where_the_genes_were_measured(panels):
    joined = outer(panels)
    lacked = ~joined.var_names.isin(panels["b"].var_names)
    np.testing.assert_array_equal(stored_panels(joined).common, ~lacked)
    assert "measured" not in joined.varm


def test_the_judgement_can_be_overruled_both_ways(panels, tmp_path):
    joined = outer(panels)
    joined.write_h5ad(tmp_path / "joined.h5ad")
    parcella.find_domains(joined, 4)
    joined.uns["absent_genes"] = "zero"
    for adata in joined, parcella.read(tmp_path / "joined.h5ad", absent_genes="zero"):
        assert stored_panels(adata).common.all()
        parcella.find_domains(adata, 4)
        assert "measured" not in adata.varm
        assert adata.varm["domain_loadings"].any(axis=1).all()
    few = outer({"a": panels["a"], "b": panels["a"][:, 5:]})
    assert stored_panels(few).common.all()
    few.uns["absent_genes"] = "missing"
    assert (~stored_panels(few).common).sum() == 5
    few.uns["absent_genes"] = "none"
    with pytest.raises(parcella.InputError, match="'zero' or 'missing'"):
        parcella.find_domains(few, 4)


@pytest.mark.parametrize(
    ("lacked", "barely", "filled"),
    [(50, 0, True), (49, 0, False), (100, 20, True), (100, 21, False)],
)
def test_both_sides_of_the_evidence_for_a_join(lacked, barely, filled):
    seen = np.full((2, 500), 200)
    seen[1, :lacked], seen[1, 200 : 200 + barely] = 0, 3
    assert were_filled_in(sightings(seen)) == filled


@pytest.mark.parametrize("seed", range(3))
def test_another_organ_keeps_its_zeros(seed):
    rng = np.random.default_rng(seed)
    rates = rng.lognormal(-2, 1.5, 2000) * rng.lognormal(0, 2, (2, 2000))
    adata = AnnData(sparse.csr_matrix(rng.poisson(rates.repeat(300, axis=0))))
    adata.obs["section"] = np.repeat(["liver", "brain"], 300)
    assert stored_panels(adata).common.all()


def test_real_organs_keep_their_zeros_and_real_panels_are_found(shared_data):
    read = {
        name: parcella.read(shared_data / "formats" / name)
        for name in ("visium_cytassist", "visium_muscle")
    }
    for name, part in read.items():  # a mouse's genes are matched to ours by their symbols
        part.var_names = part.var_names.str.upper()
        read[name] = part[:, ~part.var_names.duplicated()]
    assert stored_panels(anndata.concat(read, label="section", index_unique="_")).common.all()
    names = "starmap_mpfc", "starmap_visual"
    parts = {n: anndata.read_h5ad(sorted((shared_data / n).glob("*.h5ad"))[0]) for n in names}
    joined = outer(parts)
    shared = set.intersection(*(set(part.var_names) for part in parts.values()))
    assert set(joined.var_names[stored_panels(joined).common]) == shared
