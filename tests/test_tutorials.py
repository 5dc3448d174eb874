"""Runs each tutorial's Python blocks: on the public data, and on simulated files of those names."""

import gzip
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import parcella
from parcella.datasets import Section, simulate, simulate_cohort

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a tutorial in an empty folder that has `data`, and returns its variables."""

    def run(name, data):
        (tmp_path / "data").symlink_to(data)
        page, variables = TUTORIALS / f"{name}.md", {}
        for block in re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
            exec(block, variables)
        return variables

    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield run
    plt.close("all")


@pytest.fixture
def stand_in(tmp_path_factory):
    return tmp_path_factory.mktemp("stand_in")


def new_file(path):
    path.parent.mkdir(exist_ok=True, parents=True)
    return path


def name_markers(adata, names):
    """Give the most expressed marker of each of these domains the name of a real gene."""
    genes = adata.var.assign(total=np.ravel(adata.X.sum(axis=0))).sort_values("total")
    renamed = {genes.index[genes["marker_of"] == domain][-1]: names[domain] for domain in names}
    adata.var_names = [renamed.get(gene, gene) for gene in adata.var_names]


def annotated_as(adata, domain):
    return adata.obs.loc[adata.obs["domain"] == domain, "annotation"].mode().item()


def first_markers(markers, domain):
    return set(markers.loc[markers["domain"] == domain, "gene"].head(5))


def first_terms(terms):
    """Each domain's most significant term, joined with those that tie with it."""
    lowest = terms.groupby("domain", observed=True)["padj"].transform("min")
    best = terms[(terms["padj"] < 0.05) & np.isclose(terms["padj"], lowest, atol=0)]
    return best.groupby("domain", observed=True)["term"].agg("; ".join)


def test_every_tutorial_is_run():
    for page in TUTORIALS.glob("*.md"):
        assert f"test_{page.stem}_on_simulated_files" in globals()


def test_cortex_on_simulated_files(follow, stand_in):
    cohort = simulate_cohort([Section(n_spots=500)] * 4, n_genes=150, n_domains=4, effect=1.5)
    name_markers(cohort, {"Layer 1": "MBP", "Layer 3": "PCP4"})
    for name, rows in enumerate(cohort.obs.groupby("section", observed=True).indices.values()):
        section = cohort[rows].copy()
        section.obs, section.uns = section.obs[["annotation"]], {}
        section.write_h5ad(new_file(stand_in / f"dlpfc/{151673 + name}.h5ad"))
        Image.new("RGB", (200, 200), "pink").save(stand_in / f"dlpfc/{151673 + name}_lowres.jpg")

    result = follow("cortex", stand_in)

    assert result["scores"]["ari"].min() > 0.8
    assert annotated_as(result["study"], "White matter") == "Layer 1"
    assert annotated_as(result["study"], "Layer 5") == "Layer 3"
    assert (result["genes"]["padj"] < 0.05).mean() < 0.01
    assert result["shares"]["padj"].min() > 0.05
    assert "White matter" in Path("report.html").read_text("utf-8")


def test_cortex_on_public_data(follow, shared_data):
    result = follow("cortex", shared_data)

    assert result["scores"].loc["all", "ari"] > 0.52
    assert annotated_as(result["study"], "White matter") == "WM"
    assert annotated_as(result["study"], "Layer 5") == "Layer5"
    changed = result["genes"].query("padj < 0.05")
    assert 0 < len(changed) < 0.01 * len(result["genes"])
    assert changed["domain"].mode().item() == "White matter"
    assert result["shares"]["padj"].min() > 0.05


def test_tumour_on_simulated_files(follow, stand_in):
    adata = simulate("tumour", n_spots=900, n_genes=300, effect=2)
    name_markers(adata, {"Tumour": "ERBB2", "Immune": "CD74", "Normal": "FABP4"})
    adata.write_h5ad(new_file(stand_in / "her2st/H1.h5ad"))
    with gzip.open(new_file(stand_in / "genesets/go_bp_human.gmt.gz"), "wt") as gmt:
        for domain, genes in adata.var.groupby("marker_of", observed=True).groups.items():
            print(f"{domain} genes", "simulated", *genes, sep="\t", file=gmt)

    result = follow("tumour", stand_in)

    terms = first_terms(result["terms"])
    for name, truth in {"Cancer": "Tumour", "Immune": "Immune", "Fat": "Normal"}.items():
        assert annotated_as(result["adata"], name) == truth
        assert terms[name] == f"{truth} genes"


def test_tumour_on_public_data(follow, shared_data):
    result = follow("tumour", shared_data)

    assert parcella.evaluate(result["adata"], truth="annotation").loc["all", "ari"] > 0.35
    assert "cancer" in annotated_as(result["adata"], "Cancer")
    assert annotated_as(result["adata"], "Fat") == "adipose tissue"
    assert {"ERBB2", "CD24"} <= first_markers(result["markers"], "Cancer")
    assert "leukocyte" in first_terms(result["terms"])["Immune"]
    assert "lipid" in first_terms(result["terms"])["Fat"]


def assert_kept_cells_are_exported(result):
    cells = result["adata"].obs
    (groups,) = (pd.read_csv(file, index_col="cell_id") for file in result["files"])
    assert groups["group"].to_dict() == cells.loc[cells["keep"], "domain"].to_dict()
    assert groups["group"].nunique() == 7
    table = pd.read_csv("results/domains.csv")
    assert table["domain"].isna().sum() == (~cells["keep"]).sum() > 0
    assert parcella.read("results/marrow.h5ad").obs["domain"].equals(cells["domain"])


def test_marrow_on_simulated_files(follow, stand_in):
    adata = simulate(n_spots=4000, n_genes=150, n_domains=7, platform="cells", depth=15, effect=2)
    name_markers(adata, {"Layer 1": "AHSP", "Layer 4": "MMP9"})
    xenium_letters = str.maketrans("0123456789", "abcdefghij")
    adata.obs_names = [f"{cell:08}".translate(xenium_letters) + "-1" for cell in range(adata.n_obs)]
    adata.write_h5ad(new_file(stand_in / "unlabelled/xenium_marrow.h5ad"))

    result = follow("marrow", stand_in)

    assert annotated_as(result["adata"], "Erythroid") == "Layer 1"
    assert annotated_as(result["adata"], "Neutrophil") == "Layer 4"
    assert_kept_cells_are_exported(result)


def test_marrow_on_public_data(follow, shared_data):
    result = follow("marrow", shared_data)

    markers = parcella.markers(result["adata"])
    assert {"SLC4A1", "ALAS2"} <= first_markers(markers, "Erythroid")
    assert {"S100A12", "MMP8"} <= first_markers(markers, "Neutrophil")
    assert_kept_cells_are_exported(result)


def test_pancreas_on_simulated_files(follow, stand_in):
    sections = [Section(n_spots=500), Section(n_spots=600, platform="cells", depth=300)]
    cohort = simulate_cohort(sections, n_genes=150, n_domains=4, effect=1.5)
    rows = cohort.obs.groupby("section", observed=True).indices.values()
    spots, cells = (cohort[own].copy() for own in rows)
    types = {"Layer 1": "Cancer clone A", "Layer 2": "Fibroblasts"}
    cells.obs["cell_type"] = cells.obs["annotation"].cat.rename_categories(types)
    spots.write_h5ad(new_file(stand_in / "pancreas_pdac/A.h5ad"))
    cells.write_h5ad(new_file(stand_in / "references/pancreas/reference.h5ad"))
    pairs = pd.DataFrame({"ligand": cohort.var_names[:75], "receptor": cohort.var_names[75:]})
    pairs.to_csv(new_file(stand_in / "genesets/connectomedb2020.csv"))

    result = follow("pancreas", stand_in)

    assert annotated_as(result["adata"], "Cancer") == "Layer 1"
    assert annotated_as(result["adata"], "Stroma") == "Layer 2"
    assert set(result["names"]["suggested_name"]) == set(cells.obs["cell_type"])
    assert set(result["across"]["sender"]) == {"Cancer", "Stroma"}


def test_pancreas_on_public_data(follow, shared_data):
    result = follow("pancreas", shared_data)

    adata, names = result["adata"], result["names"].set_index("domain")["suggested_name"]
    means = adata.obsm["cell_types"].groupby(adata.obs["annotation"], observed=True).mean()
    for kind, region in {"Cancer": "Cancer", "Ductal": "Duct Epithelium"}.items():
        shares = means.filter(like=kind).sum(axis=1)
        assert shares[region] > max(0.5, 1.5 * shares.drop(region).max())
    assert means["RBCs"].max() < 0.05  # the section has next to no haemoglobin
    assert [annotated_as(adata, name) for name in result["both"]] == result["both"]
    assert sorted(name[:6] for name in names.dropna()) == ["Acinar", "Cancer", "Ductal"]
    assert names[result["stroma"]] is None
    assert result["within"].iloc[0, :2].tolist() == ["LAMC2", "ITGB4"]
    assert "FN1" in set(result["from_fibroblasts"]["ligand"].head())
    assert result["signals"]["padj"].min() > 0.05
