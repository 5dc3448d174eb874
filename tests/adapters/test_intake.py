import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import parcella
from parcella import InputError
from parcella.adapters import inputs
from parcella.adapters.schema import MEASURED_KEY
from parcella.adapters.stored import Stored
from parcella.cli import main


def domains(adata, **options):
    return parcella.find_domains(adata, 4, copy=True, **options).obs["domain"]


def flawed(adata, flaw):
    core = adata[: {"two spots": 2, "no spots": 0}.get(flaw, 30)].copy()
    core.obs_names = "core" + core.obs_names
    if flaw == "no counts":
        core.X = sparse.csr_matrix(core.shape, dtype=np.float32)
    if flaw == "one point":
        core.obsm["spatial"][:] = 5
    return core


@pytest.mark.parametrize(
    ("flaw", "stitch"),
    [("no counts", False), ("no counts", True), ("two spots", False), ("one point", False)],
)
def test_an_unusable_section_is_left_out_by_name(layered, caplog, flaw, stitch):
    study = anndata.concat({"core": flawed(layered, flaw), "whole": layered}, label="section")
    parcella.find_domains(study, 4, stitch=stitch)
    assert list(study.obs["domain"].isna()) == list(study.obs["section"] == "core")
    assert list(study.obs["domain"].dropna()) == list(domains(layered))
    (warning,) = (record.message for record in caplog.records if record.levelname == "WARNING")
    assert "'core'" in warning
    assert warning in study.uns["domain"]["inferred"]


@pytest.mark.parametrize("flaws", [["no counts"], ["no counts", "two spots"]])
def test_a_study_with_nothing_left_is_refused(layered, flaws):
    parts = {flaw: flawed(layered, flaw) for flaw in flaws}
    with pytest.raises(InputError, match="no counts"):
        domains(anndata.concat(parts, label="section", index_unique="-"))


def test_the_command_goes_on_without_empty_files(layered, tmp_path):
    flaws = ["no counts", "two spots", "one point", "no spots"]
    layered.write_h5ad(tmp_path / "whole.h5ad")
    for flaw in flaws:
        flawed(layered, flaw).write_h5ad(tmp_path / f"{flaw}.h5ad")
    files = list(map(str, sorted(tmp_path.glob("*.h5ad"))))
    assert main(["run", *files, "--out", f"{tmp_path}/out", "--domains", "4"]) == 0
    table = pd.read_csv(tmp_path / "out" / "domains.csv")
    assert (len(table), set(table.dropna()["section"])) == (562, {"whole"})
    said = " ".join(anndata.read_h5ad(tmp_path / "out" / "result.h5ad").uns["domain"]["inferred"])
    assert all(repr(flaw) in said for flaw in flaws)


def with_patterned_columns(adata, names):
    """Columns that would draw a domain of their own across the layers."""
    x, y = adata.obsm["spatial"].T
    corner = (x < np.median(x)) ^ (y < np.median(y))
    counts = np.random.default_rng(0).poisson(30 * corner[:, None], (adata.n_obs, len(names)))
    var = pd.DataFrame(index=[*names, *adata.var_names])
    values = sparse.hstack([counts, adata.X], format="csr")
    return anndata.AnnData(values, adata.obs, var, obsm=dict(adata.obsm))


def test_control_probes_shape_no_domain_and_keep_their_columns(layered):
    adata = with_patterned_columns(layered, [f"NegControlProbe_{n}" for n in range(40)])
    parcella.find_domains(adata, 4)
    parcella.find_domains(layered, 4)
    assert list(adata.obs["domain"]) == list(layered.obs["domain"])
    loadings = adata.varm["domain_loadings"]
    assert not loadings[:40].any()
    np.testing.assert_allclose(loadings[40:], layered.varm["domain_loadings"], atol=1e-3)
    assert "40 columns, such as NegControlProbe_0" in " ".join(adata.uns["domain"]["inferred"])


@pytest.mark.parametrize(("lacking", "used"), [("a", False), ("not in the study", True)])
def test_features_are_the_genes_that_every_section_measured(layered, lacking, used):
    adata = with_patterned_columns(layered, [f"Extra{n}" for n in range(40)])
    adata.obs["section"] = "a"
    adata.varm[MEASURED_KEY] = pd.DataFrame({lacking: np.arange(160) >= 40}, adata.var_names)
    parcella.find_domains(adata, 4)
    assert adata.varm["domain_loadings"][:40].any() == used


@pytest.mark.parametrize("kind", [int, bool, str, float])
def test_spots_off_the_tissue_keep_their_rows_and_get_no_domain(layered, kind):
    on = layered.obsm["spatial"][:, 0] > np.quantile(layered.obsm["spatial"][:, 0], 0.2)
    expected = domains(layered[on].copy())
    layered.obs["in_tissue"] = on.astype(int).astype(kind)
    found = domains(layered)
    assert list(found.notna()) == list(on)
    assert list(found.dropna()) == list(expected)


def test_a_flag_that_is_never_set_says_nothing(layered):
    layered.obs["in_tissue"] = 0
    assert domains(layered).notna().all()


def test_genes_named_by_id_are_known_by_their_symbols(layered):
    ids = [f"ENSG{n:011}" for n in range(layered.n_vars)]
    given = ["BLANK_0001", None, f"TBCE_{ids[2]}", *layered.var_names[3:]]
    layered.var = pd.DataFrame({"feature_name": pd.Categorical(given)}, ids)
    stored = Stored(layered, "annotation")
    assert list(stored.gene_names) == [given[0], ids[1], "TBCE", *given[3:]]
    assert list(np.flatnonzero(~stored.is_gene)) == [0]
    assert list(inputs.gene_columns(layered, [given[7], ids[5], "TBCE"])) == [7, 5, 2]
