"""From the user's data to a checked study, in one step."""

import logging
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.aligned import as_aligned, levels_of
from parcella.adapters.batches import batches_of
from parcella.adapters.counts import measured_values, of_usable_genes
from parcella.adapters.images import Encoded
from parcella.adapters.measured import Measured, measured_genes
from parcella.adapters.overlaid import Placement, place
from parcella.adapters.schema import READ_INFERRED, Source
from parcella.adapters.spatial_data import spatial_table
from parcella.adapters.spots import framed, in_usable_sections, kept_rows, on_tissue
from parcella.adapters.views import gather_views
from parcella.core.arrays import Floats, Ints, digest_of, is_identity
from parcella.core.categories import without_unused
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.progress import step
from parcella.core.shards import Shards
from parcella.core.study import Study
from parcella.core.workers import Cluster
from parcella.methods import Method

if TYPE_CHECKING:
    from spatialdata import SpatialData

log = logging.getLogger("parcella")


@dataclass(frozen=True)
class Intake:
    """A study, and the AnnData that its results go to. That is unchanged until `store`."""

    adata: AnnData
    #: With the columns that were inferred filled in.
    source: Source
    study: Study
    #: Of every row of `adata`.
    points: Floats
    sections: pd.Categorical
    #: A sentence on each thing that was inferred about the data.
    inferred: Sequence[str]
    measured: Measured
    view_reasons: Mapping[str, str] = field(default_factory=dict)
    image_features: Encoded | None = None

    def with_views(
        self,
        method: Method,
        image: bool | None,
        keys: str | Sequence[str],
        seed: int,
        device: str | None,
    ) -> Intake:
        """With the tissue image and the further measurements that the method is to see."""
        source, study = self.source, self.study
        unmoved = inputs.unmoved_key(self.adata, source.spatial_key, source.stitch)
        moved = unmoved != source.spatial_key
        in_image = inputs.coordinates(self.adata, unmoved) if moved else self.points
        views, reasons, encoded = gather_views(
            self.adata, method, image, keys, self.sections, in_image, seed, device
        )
        views = {name: _taken(view, study.rows) for name, view in views.items()}
        digest = repr([study.digest, digest_of(views.values()), *views])
        study = replace(study, views=views, digest=digest)
        return replace(self, study=study, view_reasons=reasons, image_features=encoded)

    def store(self) -> None:
        """Keep what was computed on the way in."""
        if self.image_features:
            self.image_features.store(self.adata)
        keys = self.source.spatial_key, self.source.library_key
        Placement(self.points, self.sections, *keys).store(self.adata)
        self.measured.store(self.adata)


def take_in(
    data: AnnData | SpatialData,
    source: Source,
    *,
    table_key: str | None = None,
    copy: bool = False,
    cluster: Cluster | None = None,
    shared_genes: bool = True,
) -> Intake:
    """Check the data, and gather the spots that the mask keeps, frame by frame.

    With `shared_genes`, the study holds only the genes that all of its sections measured.
    """
    adata, points, library_key = _table(data, source.spatial_key, table_key, source.library_key)
    adata = adata.to_memory(copy=True) if copy else adata
    source = as_aligned(adata, replace(source, library_key=library_key))
    placement = place(adata, points, source.spatial_key, source.library_key)
    points, sections = placement.points, placement.sections
    batch_key, batches, on_batches = batches_of(adata, source.batch_key, sections)
    rows, on_spots = on_tissue(adata, kept_rows(adata, source.mask))
    values, on_values = measured_values(adata, source)
    rows, left_out = in_usable_sections(rows, sections, values, points, source.stitch)
    counts = values if isinstance(values, Matrix) else None
    measured = measured_genes(adata, counts, sections, placement.library_key)
    shared = measured.panels[rows].common if shared_genes else None
    values, on_genes = of_usable_genes(adata, values, source, shared)
    levels = levels_of(adata, source, rows, sections, points)
    frames = levels.rows if levels else framed(rows, sections, source.stitch)
    study = _study(values, points, sections, batches, frames, cluster)
    if levels:
        digest = repr([study.digest, levels.stacks])
        study = replace(study, levels=levels.names, stacks=levels.stacks, digest=digest)
    inferred = [*placement.inferred, *on_batches, *on_spots, *on_values]
    inferred += [*measured.inferred, *on_genes]
    for sentence in *inferred, *left_out:
        log.log(logging.WARNING if sentence in left_out else logging.INFO, "%s", sentence)
    source = replace(
        source,
        spatial_key=placement.spatial_key,
        library_key=placement.library_key,
        batch_key=batch_key,
    )
    inferred = [*adata.uns.get(READ_INFERRED, ()), *inferred, *left_out]
    return Intake(adata, source, study, points, sections, inferred, measured)


def _table(
    data: AnnData | SpatialData, spatial_key: str, table_key: str | None, library_key: str | None
) -> tuple[AnnData, Floats, str | None]:
    """The AnnData, its coordinates, and the column that names its sections."""
    if isinstance(data, AnnData):
        adata, points, region_key = data, inputs.coordinates(data, spatial_key), None
    elif hasattr(data, "tables"):
        adata, points, region_key = spatial_table(data, table_key)
        if inputs.alignment_of(adata, spatial_key):
            points = inputs.coordinates(adata, spatial_key)
    else:
        raise InputError(f"Expected an AnnData or a SpatialData, not {type(data).__name__}.")
    return adata, points, region_key if library_key is None else library_key


def _study(
    values: Matrix | Floats,
    points: Floats,
    sections: pd.Categorical,
    batches: pd.Categorical,
    frames: list[Ints],
    cluster: Cluster | None,
) -> Study:
    places = Shards.of([_taken(points, frame) for frame in frames], cluster)
    rows = np.concatenate(frames)
    measured: Shards[Matrix] | Floats
    if isinstance(values, Matrix):
        with step("Checking the counts"):
            measured = places.holding([values[frame] for frame in frames]).placed()
            digests = measured.map(_digest_of_counts).gather()
    else:
        measured = _taken(values, rows)
        digests = [digest_of([measured])]
    codes, batches = sections.codes[rows], without_unused(batches[rows])
    digests.append(digest_of([*places.parts, codes, batches.codes]))
    return Study(
        measured, places, codes, batches.codes, list(batches.categories), rows, repr(digests)
    )


def _taken(values: Floats, rows: Ints) -> Floats:
    """A run of rows is not copied."""
    is_run = is_identity(rows, rows[-1] - rows[0] + 1)
    return values[rows[0] : rows[-1] + 1] if is_run else values[rows]


def _digest_of_counts(counts: Matrix) -> str:
    """The same however they are stored or cut into blocks. SHA-256 would take a tenth of a run."""
    sums = [0, 0, 0]
    for block in counts.map(lambda block: block):
        lengths = np.diff(block.indptr).astype(np.int32)
        arrays = block.data, block.indices.astype(np.int32, copy=False), lengths
        sums = [zlib.crc32(array.data, so_far) for array, so_far in zip(arrays, sums, strict=True)]
    return repr(sums)
