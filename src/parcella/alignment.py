"""align: from serial sections to coordinates in one volume."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.entries import microns_per_unit
from parcella.adapters.heights import Heights, checked_order, heights_of
from parcella.adapters.intake import Intake, take_in
from parcella.adapters.schema import ALIGNED_KEY, ALIGNMENT, Alignment, Source, plain
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.core.threads import alone
from parcella.core.workers import connected
from parcella.graphs.neighbours import rows_by_group
from parcella.integration.joint_space import joint_tissue
from parcella.integration.serial.likeness import LEAST_AGREEMENT
from parcella.integration.serial.section_patches import SectionPatches, pitch_of
from parcella.integration.serial.series import Rules, lay_series
from parcella.integration.serial.verdicts import on_series, series_table
from parcella.methods import Adaptive

if TYPE_CHECKING:
    from distributed import Client
    from spatialdata import SpatialData

log = logging.getLogger("parcella")


def align(
    adata: "AnnData | SpatialData",
    z: Heights = None,
    *,
    order: Sequence[str] | None = None,
    mirror: bool = True,
    warp: bool = False,
    min_agreement: float = LEAST_AGREEMENT,
    layer: str | None = None,
    use_rep: str | None = None,
    values: str | None = None,
    spatial_key: str = "spatial",
    table_key: str | None = None,
    mask: str | None = None,
    library_key: str | None = None,
    batch_key: str | None = None,
    client: "Client | str | None" = None,
    copy: bool = False,
) -> AnnData | None:
    """Turn, shift and mirror serial sections onto each other, so that they make one volume.

    Parameters
    ----------
    adata
        Two or more sections of one block of tissue.
    z
        The distance between sections, or each one's height: a list, a dict by name, or a column
        of `obs`. It is in µm if the scale of all sections is known, and otherwise in the units
        of the coordinates. By default it is the sample sheet's column "z", or the coordinates'
        third column; without either, the sections are put one spot apart.
    order
        The sections' names in the order of cutting; by default the order in which they were
        read. Heights that are given by name or in a column set the order themselves.
    mirror
        Whether a section may have been mounted face down.
    warp
        Whether sections are also bent smoothly, to undo stretching.
    min_agreement
        Sections that agree less are named, and are not joined. Those that overlap only in part
        must agree better. 0 joins all.
    layer, use_rep, values, spatial_key, table_key, mask, library_key, batch_key, client, copy
        As in `find_domains`. Masked spots move with their section, and do not guide it.

    Returns
    -------
    Nothing or, with `copy`, the copy. Writes x, y and z to `obsm["spatial_3d"]`, and a table with
    each section's `agreement` and whether it was `joined` to `uns["alignment"]["sections"]`.

    Examples
    --------
    >>> parcella.align(study, z=50)
    >>> parcella.find_domains(study, spatial_key="spatial_3d")
    """
    rules = Rules(mirror, warp, min_agreement)
    if spatial_key == ALIGNED_KEY:
        raise InputError(f"align writes obsm[{ALIGNED_KEY!r}]: give it the original coordinates.")
    source = Source(
        layer=layer,
        use_rep=use_rep,
        values=values,
        spatial_key=spatial_key,
        mask=mask,
        library_key=library_key,
        batch_key=batch_key,
    )
    with connected(client) as cluster:
        intake = take_in(adata, source, table_key=table_key, copy=copy, cluster=cluster)
        if len(intake.study.points.sizes) < 2:
            raise InputError("Aligning needs two or more sections; library_key names their column.")
        names, points = checked_order(order, intake.sections), intake.points
        third = points[:, 2] if points.shape[1] == 3 else None
        heights, inferred = heights_of(intake.adata, z, names, intake.sections, third)
        scales = microns_per_unit(intake.adata, names) or {}
        patches = alone(_patches, intake, scales)
    in_series = [name for name in (names if heights is None else heights.index) if name in patches]
    laid = alone(lay_series, [patches[name] for name in in_series], rules)
    series = dict(zip(in_series, laid, strict=True))
    rows = dict(zip(intake.sections.categories, rows_by_group(intake.sections.codes), strict=True))
    plane = {name: points[own, :2] * scales.get(name, 1) for name, own in rows.items()}
    if not (z_given := heights is not None):
        heights = pd.Series(np.arange(len(names)) * pitch_of(plane[in_series[0]]), names)
    aligned = np.empty((len(points), 3))
    for name, own in rows.items():
        aligned[own, :2] = series[name](plane[name]) if name in series else plane[name]
        aligned[own, 2] = heights[name]
    table = series_table(series, heights)
    joined, apart = on_series(table, min_agreement, z_given)
    for sentence in *inferred, *joined, *apart:
        log.log(logging.WARNING if sentence in apart else logging.INFO, "%s", sentence)
    record = Alignment(
        sections=table,
        spatial_key=intake.source.spatial_key,
        library_key=intake.source.library_key,
        unit="µm" if scales else "coordinate units",
        z_given=z_given,
        warp=warp,
        inferred=[*inferred, *joined, *apart],
    )
    intake.adata.obsm[ALIGNED_KEY], intake.adata.uns[ALIGNMENT] = aligned, plain(record)
    intake.store()
    return intake.adata if copy else None


def _patches(intake: Intake, scales: dict[str, float]) -> dict[str, SectionPatches]:
    """Of each section that has usable spots."""
    study = intake.study
    with step("Preparing features"):
        frames = joint_tissue(study, Adaptive(), integrate=True).frames
    names = intake.sections.categories[np.unique(study.sections)]
    own = frames.holding([scales.get(name, 1.0) for name in names])
    return dict(zip(names, frames.map(SectionPatches.of, own).gather(), strict=True))
