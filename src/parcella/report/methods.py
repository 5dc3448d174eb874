"""The methods paragraph, the settings and the versions."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from importlib.metadata import version
from typing import Any

import numpy as np

from parcella.adapters.schema import plain
from parcella.adapters.stored import Stored
from parcella.features.settings import Features
from parcella.report.findings import Findings
from parcella.report.panel import Panel
from parcella.report.wording import in_words_of

CLUSTERERS = {
    "consensus": "the consensus of several Gaussian mixtures",
    "mixture": "a Gaussian mixture",
    "kmeans": "k-means",
    "kmedoids": "k-medoids",
    "louvain": "the Louvain algorithm",
    "leiden": "the Leiden algorithm",
}
#: Ready features skip all but two settings of `Features`.
OF_COUNTS = {field.name for field in fields(Features)} - {"n_components", "balanced"}


def paragraph(findings: Findings, panels: Iterable[Panel]) -> str:
    """What was done, in the words of a paper. It claims only the steps whose results are here."""
    stored = findings.stored
    main = Stored(stored.adata, stored.run) if stored.run in stored.adata.obs else stored
    sentences = [*_domains(main), *(each for panel in panels for each in panel.methods())]
    return in_words_of(" ".join(sentences), findings.noun)


def records(stored: Stored) -> dict[str, list[tuple[str, str]]]:
    """Names and values, under their headings."""
    params, record = plain(stored.params) if stored.params.method else {}, stored.record
    versions = params.pop("versions", {"parcella": version("parcella")})
    settings = params.pop("settings", {})
    # The call's own arguments come first, and overrule the method's.
    entries, unused = _flatten({**params, **settings, **params}), tuple(_unused(stored))
    return {
        "Settings": [(name, value) for name, value in entries if not name.startswith(unused)],
        "Versions": list(_flatten(versions)),
        "Views": list(_flatten(record.views)),
        "View weights": list(_flatten(record.view_weights)),
        "Curation": [
            (f"{action} {domain}", str(value)) for action, domain, value in _edits(stored)
        ],
    }


def _edits(stored: Stored) -> list[tuple[str, str, str]]:
    """A change of colour is no step of the analysis."""
    edits = [] if stored.record.edits is None else stored.record.edits.itertuples(index=False)
    return [edit for edit in edits if edit[0] != "colour"]


def _unused(stored: Stored) -> Iterator[str]:
    """How the names of the settings begin that had no effect on this result."""
    params, record = stored.params, stored.record
    transform = params.settings.get("features", {}).get("transform")
    for names, applies in (
        (["image."], "image" in record.used_views),
        (["joined_views"], len(record.used_views) > 0),
        (["integrate", "stitch", "batch_key"], len(stored.sections.categories) > 1),
        (["clusterer", "refine"], record.guide is None),
        (["refinement"], params.refine),
        (["voters"], params.refine and params.settings.get("refinement") == "vote"),
        (["features.total"], transform != "residuals"),
        ([f"features.{name}" for name in OF_COUNTS], params.use_rep is None),
    ):
        if not applies:
            yield from names


def _domains(stored: Stored) -> Iterator[str]:
    params, record, labels = stored.params, stored.record, stored.labels
    n_sections = len(stored.sections.categories)
    spots = f"{labels.notna().sum():,} spots"
    spots += f" from {n_sections:,} sections" if n_sections > 1 else ""
    release = params.versions.get("parcella") or version("parcella")
    if params.method is None:
        yield f"The domains of {spots} were given, and were described with Parcella {release}."
        return
    if params.method == "model":
        yield f"The domains of a saved model were assigned to {spots} with Parcella {release}."
    else:
        yield (
            f"Spatial domains were identified in {spots} with Parcella {release} "
            f"(method “{params.method}”, random seed {params.random_state})."
        )
    if unlabelled := labels.isna().sum():
        yield f"A further {unlabelled:,} were left out and have no domain."
    if record.description:
        yield record.description
    if params.method != "model":
        yield from _division(stored, n_sections)
    if _edits(stored):
        yield f"The domains were then curated, which left {len(labels.categories)}."
    if not record.supported:
        yield "The domains were no better supported than those found in smoothed noise."


def _division(stored: Stored, n_sections: int) -> Iterator[str]:
    params, record, labels = stored.params, stored.record, stored.labels
    if n_sections > 1 and params.stitch:
        yield "Sections were joined where they meet."
    # Results of format 1 have no table of batches, and their description omits the correction.
    if n_sections > 1 and params.integrate and record.batches is None and not record.one_slide:
        yield "Differences between whole sections were removed."
    if record.guide is not None:  # its panel says how the domains were made
        return
    count = params.n_domains or len(labels.categories)
    clusterer = CLUSTERERS.get(params.clusterer or "")
    yield (
        f"The embedding was divided into {count} domain{'s' * (int(count) != 1)}"
        + (" (a number chosen from the data)" if params.n_domains_chosen else "")
        + (f" by {clusterer}" if clusterer else "")
        + (", and the labels were refined by their neighbours." if params.refine else ".")
    )


def _flatten(entries: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in entries.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            items = np.ravel(value).tolist()
            text = ", ".join(f"{item:g}" if type(item) is float else str(item) for item in items)
            yield prefix + name, text
