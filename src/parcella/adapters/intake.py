"""From the user's data to a checked study, in one step."""

import hashlib
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.batches import batches_of
from parcella.adapters.entries import overlaid_libraries
from parcella.adapters.images import Encoded
from parcella.adapters.schema import READ_INFERRED, Source
from parcella.adapters.spatial_data import spatial_table
from parcella.adapters.views import gather_views
from parcella.core.arrays import Floats, Ints, is_identity
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.progress import step
from parcella.core.shards import Shards
from parcella.core.study import Study
from parcella.core.threads import threaded
from parcella.core.workers import Cluster
from parcella.graphs.neighbours import rows_by_group
from parcella.methods import Method

if TYPE_CHECKING:
    from spatialdata import SpatialData

FEWEST_SPOTS = 3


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
    view_reasons: Mapping[str, str] = field(default_factory=dict)
    image_features: Encoded | None = None

    def with_views(
        self,
        method: Method,
        image: bool | None,
        keys: str | Sequence[str],
        seed: int,
        device: str | None,
    ) -> "Intake":
        """With the tissue image and the further measurements that the method is to see."""
        source, study = self.source, self.study
        unmoved = inputs.unmoved_key(self.adata, source.spatial_key, source.stitch)
        moved = unmoved != source.spatial_key
        in_image = inputs.coordinates(self.adata, unmoved) if moved else self.points
        views, reasons, encoded = gather_views(
            self.adata, method, image, keys, self.sections, in_image, seed, device
        )
        views = {name: _taken(view, study.rows) for name, view in views.items()}
        digest = repr([study.digest, _digest(views.values()), *views])
        study = replace(study, views=views, digest=digest)
        return replace(self, study=study, view_reasons=reasons, image_features=encoded)

    def store(self) -> None:
        """Keep what was computed on the way in."""
        if self.image_features:
            self.image_features.store(self.adata)
        if self.source.spatial_key not in self.adata.obsm:
            self.adata.obsm[self.source.spatial_key] = self.points


def take_in(
    data: "AnnData | SpatialData",
    source: Source,
    *,
    table_key: str | None = None,
    copy: bool = False,
    cluster: Cluster | None = None,
) -> Intake:
    """Check the data, and gather the spots that the mask keeps, frame by frame."""
    adata, points, library_key = _table(data, source.spatial_key, table_key, source.library_key)
    adata = adata.to_memory(copy=True) if copy else adata
    rows, sections = kept_rows(adata, source.mask), inputs.sections(adata, library_key)
    batch_key, batches, inferred = batches_of(adata, source.batch_key, sections)
    values = measured_values(adata, source.layer, source.use_rep)
    study = _study(
        values, points, sections, batches, framed(rows, sections, source.stitch), cluster
    )
    for sentence in inferred:
        logging.getLogger("parcella").info("%s", sentence)
    source = replace(source, library_key=library_key, batch_key=batch_key)
    inferred = [*adata.uns.get(READ_INFERRED, ()), *inferred]
    return Intake(adata, source, study, points, sections, inferred)


def _table(
    data: "AnnData | SpatialData", spatial_key: str, table_key: str | None, library_key: str | None
) -> tuple[AnnData, Floats, str | None]:
    """The AnnData, its coordinates, and the column that names its sections."""
    if isinstance(data, AnnData):
        adata, points, region_key = data, inputs.coordinates(data, spatial_key), None
    elif hasattr(data, "tables"):
        adata, points, region_key = spatial_table(data, table_key)
    else:
        raise InputError(f"Expected an AnnData or a SpatialData, not {type(data).__name__}.")
    return adata, points, library_key or region_key or overlaid_libraries(adata, points)


def kept_rows(adata: AnnData, mask: str | None) -> Ints:
    """The rows that the mask keeps."""
    if adata.isbacked and adata.is_view:
        raise InputError("A subset of a backed AnnData cannot take results: pass copy=True.")
    rows = np.arange(adata.n_obs)
    if mask is not None:
        keep = inputs.column(adata, mask)
        if not keep.isin([True, False]).all():
            raise InputError(f"The mask obs[{mask!r}] must be True (keep) or False for every spot.")
        rows = rows[keep.to_numpy(bool)]
    if len(rows) < FEWEST_SPOTS:
        where = "there are" if mask is None else f"the mask obs[{mask!r}] keeps"
        raise InputError(f"Domains need at least {FEWEST_SPOTS} spots, and {where} {len(rows)}.")
    return rows


def measured_values(adata: AnnData, layer: str | None, use_rep: str | None) -> Matrix | Floats:
    """Counts, or features that are ready: `use_rep`, or values that were already scaled."""
    if use_rep is not None:
        if layer is not None:
            raise InputError("Give a layer or use_rep, not both.")
        return inputs.matrix(adata, use_rep)
    ready = [key for key in adata.obsm if key.startswith("X_")]
    if ready and layer is None and (adata.X is None or adata.n_vars == 0):
        raise InputError(f"There are no counts: X is empty. Name one of {ready} with use_rep.")
    if adata.n_vars == 1:
        raise InputError("Domains need at least 2 genes, and there is 1.")
    try:
        return inputs.counts(adata, layer)
    except inputs.ScaledValuesError:
        return inputs.expression(adata, layer).read().toarray()


def _study(
    values: Matrix | Floats,
    points: Floats,
    sections: pd.Categorical,
    batches: pd.Categorical,
    frames: list[Ints],
    cluster: Cluster | None,
) -> Study:
    names = [f" of section {sections[frame[0]]!r}" if frames[1:] else "" for frame in frames]
    places = Shards.of([_taken(points, frame) for frame in frames], cluster)
    for which, own in zip(names, places.parts, strict=True):
        if len(own) > 1 and (own == own[0]).all():
            raise InputError(f"All spots{which} lie at one point: check the coordinates.")
    rows = np.concatenate(frames)
    measured: Shards[Matrix] | Floats
    if isinstance(values, Matrix):
        with step("Checking the counts"):
            measured = places.holding([values[frame] for frame in frames]).placed()
            digests = measured.map(_digest_of_counts).gather()
        if "" in digests:
            raise InputError(f"The spots{names[digests.index('')]} have no counts.")
    else:
        measured = _taken(values, rows)
        digests = [_digest([measured])]
    codes, batches = sections.codes[rows], batches[rows].remove_unused_categories()
    digests.append(_digest([*places.parts, codes, batches.codes]))
    return Study(
        measured, places, codes, batches.codes, list(batches.categories), rows, repr(digests)
    )


def framed(rows: Ints, sections: pd.Categorical, stitch: bool) -> list[Ints]:
    """The given rows of each frame."""
    return [rows] if stitch else [rows[own] for own in rows_by_group(sections.codes[rows])]


def _taken(values: Floats, rows: Ints) -> Floats:
    return values if is_identity(rows, len(values)) else values[rows]


def _digest(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _digest_of_counts(counts: Matrix) -> str:
    """The same however they are stored or cut into blocks, and empty if there are none."""
    digests, stored = [hashlib.sha256() for _ in range(3)], 0
    for block in counts.map(lambda block: block):
        lengths, stored = np.diff(block.indptr).astype(np.int32), stored + block.nnz
        arrays = block.data, block.indices.astype(np.int32, copy=False), lengths
        threaded(lambda pair: pair[0].update(pair[1]), list(zip(digests, arrays, strict=True)))
    return "".join(digest.hexdigest() for digest in digests) if stored else ""
