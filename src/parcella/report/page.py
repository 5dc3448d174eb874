"""write_report: gather what the page shows, and fill in its templates."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from anndata import AnnData
from markupsafe import Markup

from parcella.adapters.heights import grouping_columns
from parcella.adapters.stored import Stored
from parcella.core.progress import step
from parcella.io.exports.writing import whole_file
from parcella.report import methods, wording
from parcella.report.findings import Findings
from parcella.report.panel import Panel, panel_types, reported
from parcella.report.panels import __path__ as panel_folders
from parcella.report.payload import payload

TEMPLATES = Path(__file__).parent / "templates"


@step("Writing the report")
def write_report(
    adata: AnnData,
    path: str | Path,
    *,
    key: str = "domain",
    title: str | None = None,
    by: str | Sequence[str] | None = None,
    notes: Sequence[str] = (),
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
    if unknown := tables.keys() - reported(tables):
        raise TypeError(f"write_report() got an unexpected keyword argument {min(unknown)!r}")
    stored = Stored(adata, key)
    if by is None:
        by = grouping_columns(adata)
    findings = Findings(stored, tables, [by] if isinstance(by, str) else list(by), list(notes))
    panels = [panel for kind in panel_types() if (panel := kind(findings)).shown()]
    page = _render(findings, panels, title or "Tissue domains")
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _render(findings: Findings, panels: list[Panel], title: str) -> str:
    stored, adata = findings.stored, findings.stored.adata
    main = next(level for level in findings.levels if level.reported)
    data, noun = payload(findings, panels), wording.noun(stored)
    if (drawn := data["sections"][-1]["stop"]) < adata.n_obs:
        findings.notes.append(
            f"The map shows {drawn:,} of the {noun}s, taken at random; the tables use all."
        )
    genes = (layer for layer in data["layers"] if layer["group"] == "Genes")
    shared: dict[str, Any] = {
        "noun": noun,
        "data": data,
        "colours": {domain.name: domain.colour for domain in main.domains},
        "mapped": {layer["name"]: layer["id"] for layer in genes},
    }
    template = _environment(TEMPLATES, *panel_folders).get_template
    shared["show"] = template("parts.html").make_module(shared)
    return template("report.html").render(
        shared,
        title=title,
        facts={
            "section": len(data["sections"]),
            noun: adata.n_obs,
            "gene": adata.n_vars,
            "domain": len(main.domains),
        },
        panels=[template(f"{p.name}.html").make_module(shared | {"panel": p}) for p in panels],
        notes=findings.notes,
        main=main,
        labellings=findings.levels,
        paragraph=methods.paragraph(stored, panels),
        records=methods.records(stored),
    )


@cache
def _environment(*folders: str | Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=True,
        optimized=False,  # the page is rendered once, so compiling it fast matters more
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(wording.FILTERS)
    environment.tests["nan"] = math.isnan
    environment.globals["asset"] = lambda name: Markup((TEMPLATES / name).read_text("utf-8"))
    return environment
