"""A plan as the keywords of the library's functions."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from parcella.adapters.schema import ALIGNED_KEY
from parcella.cli.plan import Plan
from parcella.core.errors import InputError
from parcella.methods import Method, settings_for


def for_read(plan: Plan) -> dict[str, Any]:
    reading, size = plan.reading, plan.reading.bin_size
    names = "coordinates", "table_key", "spatial_key", "microns_per_unit", "values", "absent_genes"
    return {name: getattr(reading, name) for name in names} | {
        "bin_size": int(size) if size and size.isdecimal() else size,
        "image": plan.imaging.image,
        "image_scale": plan.imaging.image_scale,
    }


def for_counts(plan: Plan) -> dict[str, Any]:
    """Where the counts and the sections are."""
    reading = plan.reading
    return _given(layer=reading.layer, values=reading.values, library_key=reading.library_key)


def for_predict(plan: Plan) -> dict[str, Any]:
    return for_counts(plan) | _given(mask=plan.reading.mask)


def for_align(plan: Plan) -> dict[str, Any]:
    joining = plan.joining
    given = _given(z=joining.z, min_agreement=joining.min_agreement)
    with suppress(ValueError):  # else it names a column
        given["z"] = float(joining.z or "")
    return _for_features(plan) | given | {"warp": joining.warp, "mirror": not joining.no_mirror}


def for_find_domains(plan: Plan) -> dict[str, Any]:
    finding, joining, imaging = plan.finding, plan.joining, plan.imaging
    implied = imaging.use_image is None and (imaging.encoder or imaging.tune)
    return _for_features(plan) | _given(
        method=method_settings(plan),
        n_domains=finding.numbers(),
        guide=list(map(_guide_part, finding.guide)) if finding.guide else None,
        random_state=finding.seed,
        clusterer=finding.clusterer,
        refine=False if finding.no_refine else None,
        views=finding.views,
        device=finding.device,
        stitch=joining.stitch,
        integrate=False if joining.no_integrate else None,
        spatial_key=ALIGNED_KEY if joining.align else None,
        image=True if implied else imaging.use_image,
    )


def method_settings(plan: Plan) -> Method:
    settings = settings_for(plan.finding.method)
    if plan.finding.paper:
        if not hasattr(settings, "paper"):
            raise InputError(f"The method {settings.name!r} has no paper to take settings from.")
        settings = settings.paper()
    image = replace(
        settings.image,
        encoder=plan.imaging.encoder or settings.image.encoder,
        tune=plan.imaging.tune or settings.image.tune,
    )
    transform = plan.finding.transform or settings.features.transform
    return replace(settings, image=image, features=replace(settings.features, transform=transform))


def section_and_file(text: str) -> tuple[str | None, Path]:
    section, _, file = text.partition("=")
    return (None, Path(text)) if Path(text).exists() or not file else (section, Path(file))


def _for_features(plan: Plan) -> dict[str, Any]:
    own = _given(use_rep=plan.finding.use_rep, batch_key=plan.joining.batch_key)
    return for_predict(plan) | own


def _guide_part(text: str) -> str | dict[str, Path]:
    section, file = section_and_file(text)
    return text if section is None else {section: file}


def _given(**keywords: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}
