"""write_report: gather what the page shows, and fill in its templates."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2
import pandas as pd
from anndata import AnnData
from markupsafe import Markup

from parcella.adapters.stored import Stored
from parcella.core.progress import step
from parcella.io.exports.writing import whole_file
from parcella.report import charts, methods, wording
from parcella.report.findings import Findings
from parcella.report.levels import labellings
from parcella.report.payload import payload

TEMPLATES = Path(__file__).parent / "templates"


@step("Writing the report")
def write_report(
    adata: AnnData,
    path: str | Path,
    *,
    key: str = "domain",
    title: str | None = None,
    markers: pd.DataFrame | None = None,
    terms: pd.DataFrame | None = None,
    spatial_genes: pd.DataFrame | None = None,
    scores: pd.DataFrame | None = None,
    composition: pd.DataFrame | None = None,
    comparison: pd.DataFrame | None = None,
    share_comparison: pd.DataFrame | None = None,
    quality: pd.DataFrame | None = None,
    notes: Sequence[str] = (),
) -> None:
    """Write one self-contained HTML page: a map to explore, markers, quality and methods.

    Parameters
    ----------
    key
        The `obs` column with the domains.
    markers, quality
        The tables of `parcella.markers` and `parcella.biology.quality`; computed if not given.
    terms, spatial_genes, scores, comparison
        The tables of `parcella.enrich`, `spatial_genes`, `evaluate` and `compare`. Each one
        given adds a part to the page.
    composition, share_comparison
        Likewise, those of `parcella.biology.composition` and `compare_shares`.
    notes
        Sentences to show under the map.

    Examples
    --------
    >>> parcella.write_report(adata, "report.html")
    >>> terms = parcella.enrich(adata, gene_sets="human")
    >>> parcella.write_report(adata, "report.html", title="Donor 3", terms=terms)
    """
    stored = Stored(adata, key)
    tables = markers, terms, spatial_genes, scores, composition, comparison, share_comparison
    found = Findings(stored, *tables, quality)
    main, *others = labellings(stored)
    every = sorted([main, *others], key=lambda labelling: len(labelling.domains))
    data = payload(stored, found, every, main)
    noun = wording.noun(stored)
    drawn = data["sections"][-1]["stop"]
    sampled = [f"The map shows {drawn:,} of the {noun}s, taken at random; the tables use all."]
    page = _template().render(
        title=title or "Tissue domains",
        noun=noun,
        facts={
            "section": len(data["sections"]),
            noun: adata.n_obs,
            "gene": adata.n_vars,
            "domain": len(main.domains),
        },
        notes=[*notes, *found.notes, *(sampled if drawn < adata.n_obs else [])],
        record=stored.record,
        found=found,
        main=main,
        labellings=every,
        colours={domain.name: domain.colour for domain in main.domains},
        data=data,
        mapped={
            layer["name"]: layer["id"] for layer in data["layers"] if layer["group"] == "Genes"
        },
        dots=charts.marker_dots(found.markers),
        evidence=charts.evidence_points(stored),
        paragraph=methods.paragraph(stored, found),
        records=methods.records(stored),
    )
    with whole_file(path) as draft:
        draft.write_text(page, encoding="utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        optimized=False,  # the page is rendered once, so compiling it fast matters more
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(wording.FILTERS)
    environment.globals["asset"] = lambda name: Markup((TEMPLATES / name).read_text("utf-8"))
    return environment.get_template("report.html")
