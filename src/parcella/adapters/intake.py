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
from parcella.adapters.spots import framed, in_usable_sections, kept_rows
from parcella.adapters.variables import gene_counts, is_gene, only_columns, symbols, usable_genes
from parcella.adapters.views import gather_views
from parcella.core.arrays import Floats, Ints, is_identity
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.progress import step
from parcella.core.shards import Shards
from parcella.core.study import Study
from parcella.core.threads import threaded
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
    sections = inputs.sections(adata, library_key)
    batch_key, batches, inferred = batches_of(adata, source.batch_key, sections)
    rows = kept_rows(adata, source.mask)
    values = measured_values(adata, source)
    rows, left_out = in_usable_sections(rows, sections, values, points, source.stitch)
    if source.use_rep is None:
        values, on_genes = _of_usable_genes(adata, values, sections[rows].unique())
        inferred += on_genes
    frames = framed(rows, sections, source.stitch)
    study = _study(values, points, sections, batches, frames, cluster)
    for sentence in inferred:
        log.info("%s", sentence)
    for sentence in left_out:
        log.warning("%s", sentence)
    source = replace(source, library_key=library_key, batch_key=batch_key)
    inferred = [*adata.uns.get(READ_INFERRED, ()), *inferred, *left_out]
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


def measured_values(adata: AnnData, source: Source) -> Matrix | Floats:
    """Counts, or features that are ready: `use_rep`, or values that were already scaled."""
    layer, use_rep = source.layer, source.use_rep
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
        return gene_counts(adata, layer, source.values)
    except inputs.ScaledValuesError:
        return inputs.expression(adata, layer).read().toarray()


def _of_usable_genes(
    adata: AnnData, values: Matrix | Floats, sections: Iterable[str]
) -> tuple[Matrix | Floats, list[str]]:
    """The values that can be features, and a sentence on each kind of column that cannot."""
    genes, usable = is_gene(adata.var), usable_genes(adata, sections)
    if usable.sum() < 2:
        raise InputError(
            f"Domains need at least 2 genes that all sections measured, not {usable.sum()}."
        )
    unused = {
        "are control probes or other features that are not genes, and are not analysed": ~genes,
        "are genes that some sections did not measure, and do not shape the domains": genes
        & ~usable,
    }
    sentences = [
        f"{which.sum():,} columns, such as {symbols(adata.var)[which][0]}, {what}."
        for what, which in unused.items()
        if which.any()
    ]
    if isinstance(values, Matrix):
        return only_columns(values, usable | ~genes), sentences
    return values if usable.all() else values[:, usable], sentences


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
        digests = [_digest([measured])]
    codes, batches = sections.codes[rows], batches[rows].remove_unused_categories()
    digests.append(_digest([*places.parts, codes, batches.codes]))
    return Study(
        measured, places, codes, batches.codes, list(batches.categories), rows, repr(digests)
    )


def _taken(values: Floats, rows: Ints) -> Floats:
    return values if is_identity(rows, len(values)) else values[rows]


def _digest(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _digest_of_counts(counts: Matrix) -> str:
    """The same however they are stored or cut into blocks."""
    digests = [hashlib.sha256() for _ in range(3)]
    for block in counts.map(lambda block: block):
        lengths = np.diff(block.indptr).astype(np.int32)
        arrays = block.data, block.indices.astype(np.int32, copy=False), lengths
        threaded(lambda pair: pair[0].update(pair[1]), list(zip(digests, arrays, strict=True)))
    return "".join(digest.hexdigest() for digest in digests)
