"""The page, for the report and the explorer: a frame, and the findings that fill its slots."""

import base64
import math
from collections.abc import Container, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from parcella.report import methods, wording
from parcella.report.findings import Findings
from parcella.report.layers import layers
from parcella.report.panel import Panel
from parcella.report.panels import __path__ as panel_folders
from parcella.report.payload import Layout

FOLDER = Path(__file__).parent


def rendered(
    findings: Findings, panels: Sequence[Panel], layout: Layout, mapped: Container[str]
) -> tuple[dict[str, Any], dict[str, Markup]]:
    """All that depends on the domains: the data of the map, and the HTML of each slot.

    The genes in `mapped` become links to their maps.
    """
    stored, adata, noun = findings.stored, findings.stored.adata, findings.noun
    main = next(level for level in findings.levels if level.reported)
    if len(layout.rows) < adata.n_obs:
        findings.notes.append(
            f"The map shows {len(layout.rows):,} of the {noun}s, taken at random; "
            "the tables use all."
        )
    data = {
        "noun": noun,
        "labellings": [layout.labelling(level) for level in findings.levels],
        "layers": list(layers(findings, panels, layout.rows)),
    }
    shared = context(noun, mapped, {domain.name: domain.colour for domain in main.domains}, data)
    parts = [template(f"{p.name}.html").make_module(shared | {"panel": p}) for p in panels]
    slots = template("slots.html").make_module(
        shared
        | {
            "totals": {
                "section": len(layout.planes),
                noun: adata.n_obs,
                "gene": adata.n_vars,
                "domain": len(main.domains),
            },
            "panels": parts,
            "notes": findings.notes,
            "main": main,
            "labellings": findings.levels,
            "paragraph": methods.paragraph(findings, panels),
            "records": methods.records(stored),
        }
    )
    return data, {name: getattr(slots, name)() for name in ("facts", "notices", "domains", "parts")}


def context(
    noun: str,
    mapped: Container[str],
    colours: Mapping[str, str] | None = None,
    data: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """What every template sees, with the macros of `parts.html` as `show`."""
    shared = {"noun": noun, "mapped": mapped, "colours": colours, "data": data}
    return shared | {"show": template("parts.html").make_module(shared)}


def whole_page(name: str, *folders: Path, **values: Any) -> str:
    """One file with all its scripts. `folders` hold further `templates` and `scripts`."""
    scripts = (file for each in (FOLDER, *folders) for file in sorted(each.glob("scripts/*.js")))
    modules = {
        f"parcella/{file.stem}": "data:text/javascript;base64,"
        + base64.b64encode(file.read_bytes()).decode()
        for file in scripts
    }
    return template(name, *folders).render(values, import_map={"imports": modules})


def template(name: str, *folders: Path) -> jinja2.Template:
    places = (each / "templates" for each in (FOLDER, *folders))
    return _environment(*places, *panel_folders).get_template(name)


@cache
def _environment(*folders: str | Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=True,
        optimized=False,  # a report is rendered once, so compiling it fast matters more
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(wording.FILTERS)
    environment.tests["nan"] = math.isnan
    return environment
