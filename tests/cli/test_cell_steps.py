import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import parcella
from parcella.cli import main
from parcella.datasets import Section, simulate_cohort

STRANGE = "<b>T</b> & $NK$"
SAVED = STRANGE.replace("/", "_")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A sample sheet of four sections, a reference, and pairs."""
    folder, spots = tmp_path_factory.mktemp("study"), [Section(n_spots=300)] * 4
    cells = Section(n_spots=600, platform="cells", depth=300)
    cohort = simulate_cohort([*spots, cells], n_genes=100, n_domains=3, effect=1.5)
    *sections, reference = (
        cohort[rows].copy()
        for rows in cohort.obs.groupby("section", observed=True).indices.values()
    )
    reference.obs["kind"] = reference.obs["annotation"].cat.rename_categories({"Layer 1": STRANGE})
    anndata.AnnData(reference.X, reference.obs[["kind"]], reference.var[[]]).write_h5ad(
        folder / "cells.h5ad"
    )
    for i, section in enumerate(sections):
        bare = anndata.AnnData(
            section.X, section.obs[[]], section.var[[]], obsm={"spatial": section.obsm["spatial"]}
        )
        bare.write_h5ad(folder / f"s{i}.h5ad")
    sheet = {"path": [f"s{i}.h5ad" for i in range(4)], "state": ["control", "ill"] * 2}
    pd.DataFrame(sheet).to_csv(folder / "sheet.csv", index=False)
    genes = cohort.var_names
    pd.DataFrame({"ligand": genes[:50], "receptor": genes[50:]}).to_csv(folder / "pairs.csv")
    return folder


def run(*arguments):
    return main(["run", "--domains", "3", *map(str, arguments)])


def test_one_command_gives_types_names_and_signals(study, tmp_path):
    assert run(
        study / "sheet.csv", "--out", tmp_path, "--cell-reference", study / "cells.h5ad",
        "--cell-labels", "kind", "--pairs", study / "pairs.csv", "--view", "cell_types",
        "--condition", "state", "--replicate", "section",
    ) == 0  # fmt: skip
    names = pd.read_csv(tmp_path / "suggested_names.csv")
    assert set(names["suggested_name"]) == {STRANGE, "Layer 2", "Layer 3"}
    assert len(pd.read_csv(tmp_path / "cell_types.csv")) == 1200
    for table in "composition_comparison", "signal_comparison":
        assert pd.read_csv(tmp_path / f"{table}.csv")["padj"].between(0, 1).all()
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert STRANGE in page.find(id="suggested_names").get_text()
    assert "Map: Unexplained" in str(page.find(id="cell_type_maps"))
    assert "Between the conditions" in page.find(id="border_signals").get_text()

    adata, signals = parcella.read(tmp_path / "result.h5ad"), pd.read_csv(tmp_path / "signals.csv")
    assert "cell_types" in adata.uns["domain"]["used_views"]
    assert len(parcella.pl.cell_types(adata, SAVED)) == 4
    figure = np.ravel(parcella.pl.suggested_names(adata, names))[0].figure
    legends = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    assert any(text.get_text().endswith(": Layer 2?") for text in legends[0].get_texts())
    ax = parcella.pl.signals(signals.assign(padj=-signals["score"]), n_pairs=5)
    assert ax.get_yticklabels()[0].get_text() == " → ".join(signals.iloc[0, :2])
    plt.close("all")

    parcella.write_report(adata, tmp_path / "all.html", signals=signals.assign(padj=0))
    page = BeautifulSoup((tmp_path / "all.html").read_text("utf-8"), "html.parser")
    assert signals["ligand"][0] in page.find(id="border_signals").get_text()
    parcella.curate(adata, tmp_path / "suggested_curation.csv")
    assert set(adata.obs["domain"]) == set(names["suggested_name"])
    with pytest.raises(parcella.InputError, match="Compute it again"):
        parcella.write_report(adata, tmp_path / "stale.html", signals=signals)


def test_a_useless_reference_costs_nothing_else(study, tmp_path):
    reference = study / "cells.h5ad"
    assert (
        run(study / "s0.h5ad", "--out", tmp_path, "--cell-reference", reference, "--pairs", "none")
        == 0
    )
    assert pd.read_csv(tmp_path / "domains.csv")["domain"].nunique() == 3
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser").get_text()
    assert "Cell types: left out. The reference has no column 'cell_type'" in page
    assert "Signals: left out." in page
