"""write_report: gather what the page shows, and fill in its templates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from anndata import AnnData
from markupsafe import Markup

from parcella.adapters.heights import grouping_columns
from parcella.adapters.stored import Stored
from parcella.core.progress import step
from parcella.io.exports.writing import whole_file
from parcella.report.findings import Findings
from parcella.report.gene_maps import embedded_genes
from parcella.report.panel import shown_panels, table_names
from parcella.report.payload import Layout
from parcella.report.rendering import rendered, whole_page

MOST_SPOTS = 1_200_000


@step("Writing the report")
def write_report(
    adata: AnnData,
    path: str | Path,
    *,
    key: str = "domain",
    title: str | None = None,
    by: str | Sequence[str] | None = None,
    notes: Sequence[str] = (),
    cells: bool | None = None,
    **tables: pd.DataFrame | None,
) -> None:
    """Write one self-contained HTML page: a map to explore, markers, quality and methods.

    Parameters
    ----------
    adata
        Data with domains, usually from `parcella.find_domains`.
    path
        The file to write.
    key
        The `obs` column with the domains. The map can switch to the other levels of its run.
    title
        The heading of the page.
    by
        One or several columns of `obs`, such as the patient. For each, as for the sections, the
        page shows which domains are shared and which are private. By default these are the
        columns of the sample sheet, if the data were read from one.
    notes
        Sentences to show under the map.
    cells
        Whether the page calls the rows cells or spots. By default their platform decides; rows of
        an unknown one are cells if they have a panel of genes and lie on no grid.
    **tables
        Tables to show, each of which adds a part to the page:

        - `markers`, from `parcella.markers`; computed if not given
        - `quality`, from `parcella.biology.quality`; computed if not given
        - `terms`, from `parcella.enrich`
        - `spatial_genes`, from `parcella.spatial_genes`
        - `scores`, from `parcella.evaluate`
        - `comparison`, from `parcella.compare`
        - `share_comparison`, from `parcella.biology.compare_shares`
        - `composition`, from `parcella.biology.composition`
        - `volumes`, from `parcella.biology.volumes`; computed for aligned sections if not given
        - `composition_comparison`, from `parcella.biology.compare_composition`
        - `suggested_names`, from `parcella.biology.suggest_names`
        - `signals`, from `parcella.communication`
        - `signal_comparison`, from `parcella.biology.compare_signals`

    Returns
    -------
    Nothing. The file appears whole or not at all, and `adata` is not changed.

    Examples
    --------
    >>> parcella.write_report(adata, "report.html")
    >>> terms = parcella.enrich(adata, gene_sets="human")
    >>> parcella.write_report(adata, "report.html", title="Donor 3", terms=terms)
    >>> parcella.write_report(study, "report.html", by="patient")
    """
    if unknown := tables.keys() - table_names():
        raise TypeError(f"write_report() got an unexpected keyword argument {min(unknown)!r}")
    stored = Stored(adata, key)
    if by is None:
        by = grouping_columns(adata)
    findings = Findings(
        stored, tables, [by] if isinstance(by, str) else list(by), list(notes), cells
    )
    with findings.sharing_work():
        slots, data = _contents(findings)
    page = whole_page("report.html", title=title or "Tissue domains", data=data, slots=slots)
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _contents(findings: Findings) -> tuple[dict[str, Markup], dict[str, Any]]:
    stored = findings.stored
    panels, layout = shown_panels(findings), Layout(stored, MOST_SPOTS)
    genes, mapped = None, set()
    with findings.attempting("Gene maps"):
        genes = embedded_genes(findings, panels, layout.rows)
        columns = [column for bundle in genes["bundles"] for column in bundle["genes"]]
        mapped = {*stored.gene_names[columns], *stored.adata.var_names[columns]}
    result, slots = rendered(findings, panels, layout, mapped)
    return slots, {"layout": layout.payload(), "genes": genes, "result": result}
