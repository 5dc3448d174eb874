"""Write a run's results into an AnnData, and take an earlier run's embedding back out."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from parcella.adapters import inputs
from parcella.adapters.basis import calibration_record, store_basis, stored_basis
from parcella.adapters.intake import Intake
from parcella.adapters.schema import Keys, Params, Record, plain
from parcella.adapters.scratch import roomy
from parcella.adapters.stored import Stored, remove_columns
from parcella.adapters.stored_levels import remove_levels, store_levels
from parcella.adapters.views import report_views
from parcella.clustering.labelling import Labelling
from parcella.core.arrays import Floats, Ints, is_identity
from parcella.core.colours import domain_colours
from parcella.core.shards import Shards
from parcella.core.tissue import Frame, Tissue, features_of
from parcella.features.settings import Features
from parcella.graphs.diffusion import Diffusion
from parcella.graphs.neighbours import tissue_graph
from parcella.integration.serial.stacking import stacked
from parcella.integration.serial.verdicts import on_joins
from parcella.methods import Embedding

LIBRARIES = ("parcella", "anndata", "numpy", "scipy", "torch")


@dataclass(frozen=True)
class Results:
    """One key of an AnnData. Spots that the study leaves out, being masked, are unlabelled."""

    intake: Intake
    keys: Keys
    #: All that the embedding depends on beside the study; None if it must never be reused.
    recipe: object = None
    #: Of a model's domains; domains that were just found are numbered and given colours.
    names: Sequence[str] = ()
    colours: Sequence[str] = ()

    def recall(self) -> tuple[Tissue, Embedding] | None:
        """The stored tissue and embedding, if these inputs made them and nobody edited them."""
        adata, study, keys = self.intake.adata, self.intake.study, self.keys
        record = Record.of(adata.uns.get(keys.labels))
        if not record.fingerprint or record.fingerprint != self._fingerprint():
            return None
        stored = Stored(adata, keys.labels)
        values, features, reconstruction = (
            np.asarray(adata.obsm[key])[study.rows] if key in adata.obsm else None
            for key in (keys.embedding, keys.features, keys.reconstruction)
        )
        tissue = Tissue(
            frames=stored_frames(stored, np.asarray(features), study.points, study.rows),
            views={name: study.views[name] for name in record.used_views},
            basis=stored_basis(stored),
            patterned=bool(record.supported),
            corrections=_rows(record.batches),
            settings=Features.from_record(record.params.settings["features"]),
        )
        tissue = stacked(tissue, study)
        embedded = tissue.frames.split(values).placed()
        return tissue, Embedding(
            embedded, reconstruction, _rows(record.training), dict(record.view_weights)
        )

    def write(
        self,
        tissue: Tissue,
        embedding: Embedding,
        labellings: Mapping[int, Labelling],
        record: Record,
        guided: Mapping[str, Ints] | None = None,
    ) -> None:
        """Store the first labelling as the domains, and the others as further levels.

        `guided` holds further columns of domain codes.
        """
        adata, keys, frames = self.intake.adata, self.keys, tissue.frames
        # A cluster can still fail here, so nothing is written before these have arrived.
        matrices = {
            keys.embedding: self._gathered(embedding.values),
            keys.features: self._gathered(features_of(frames)),
        }
        if embedding.reconstruction is not None:
            matrices[keys.reconstruction] = self._on_all(embedding.reconstruction, 0)
        steps = np.array(frames.map(lambda frame: frame.diffusion.steps).gather(), np.float32)
        (n_domains, main), *others = labellings.items()
        names = self.names or [str(code + 1) for code in range(main.labels.max() + 1)]
        remove_levels(adata, keys.labels)
        if Record.of(adata.uns.get(keys.labels)).guide is not None:
            remove_columns(adata, keys.guide, keys.contradicted)
        for key, codes in {keys.labels: main.labels, **(guided or {})}.items():
            adata.obs[key] = pd.Categorical.from_codes(self._on_all(codes, -1), names)
        adata.obs[keys.confidence] = self._confidence(main)
        adata.obs[keys.scale] = self._on_all(np.repeat(steps, frames.sizes), np.nan)
        for key in keys.reconstruction, keys.alternatives:
            adata.obsm.pop(key, None)
        adata.obsm.update(matrices)
        if others:
            columns = {str(k): self._on_all(o.labels.astype(np.int16) + 1, 0) for k, o in others}
            adata.obsm[keys.alternatives] = pd.DataFrame(columns, index=adata.obs_names)
        store_basis(adata, keys, tissue.basis)
        colours = self.colours or domain_colours(
            self.intake.points, self._on_all(main.labels, -1), self._on_all(frames.codes, 0)
        )
        adata.uns[keys.colours] = list(colours)
        adata.uns[keys.labels] = plain(self._completed(record, n_domains, tissue, embedding))
        levels = {k: (self._on_all(o.labels, -1), self._confidence(o)) for k, o in others}
        store_levels(Stored(adata, keys.labels), levels)
        self.intake.store()

    def _confidence(self, labelling: Labelling) -> Floats:
        return self._on_all(labelling.confidence.astype(np.float32, copy=False), np.nan)

    def _gathered(self, values: Shards[Floats]) -> Floats:
        """A row for every spot. Those of a cohort are most of what its result holds."""
        if len(values.sizes) == 1:
            return self._on_all(values.joined(), 0)
        first = next(parts := values.each())
        result = roomy((self.intake.adata.n_obs, first.shape[1]), first.dtype)
        frames = values.split(self.intake.study.rows).parts
        for rows, part in zip(frames, chain([first], parts), strict=True):
            result[rows] = part
        return result

    def _completed(
        self, record: Record, n_domains: int, tissue: Tissue, embedding: Embedding
    ) -> Record:
        intake = self.intake
        for sentence in record.inferred:
            logging.getLogger("parcella").info("%s", sentence)
        joined, doubts = on_joins(tissue.joins)
        for sentence in *joined, *doubts:
            level = logging.WARNING if sentence in doubts else logging.INFO
            logging.getLogger("parcella").log(level, "%s", sentence)
        params: Params = replace(record.params, **vars(intake.source))
        return replace(
            record,
            params=replace(params, n_domains=n_domains, versions=_versions()),
            inferred=[*intake.inferred, *record.inferred, *joined, *doubts],
            supported=tissue.patterned,
            views=report_views(intake.view_reasons, intake.study.views.keys() - tissue.views),
            used_views=list(tissue.views),
            view_weights=embedding.view_weights,
            training=pd.DataFrame(embedding.training) if embedding.training else None,
            batches=pd.DataFrame(tissue.corrections) if tissue.corrections else None,
            one_slide=bool(
                params.integrate and intake.sections.codes.any() and not tissue.corrections
            ),
            calibration=calibration_record(tissue.basis),
            fingerprint=self._fingerprint(),
        )

    def _fingerprint(self) -> str | None:
        """Of the inputs, the recipe and what is stored now."""
        adata, keys = self.intake.adata, self.keys
        if self.recipe is None or keys.labels not in adata.obs:
            return None
        made_from = [version("parcella"), self.intake.study.digest, plain(self.recipe)]
        digest = hashlib.sha256(repr(made_from).encode())
        matrices = map(adata.obsm.get, (keys.embedding, keys.features, keys.reconstruction))
        for stored in (
            *matrices,
            adata.obs[keys.scale].array if keys.scale in adata.obs else None,
            *map(adata.varm.get, (keys.loadings, keys.scaling)),
        ):
            digest.update(b"" if stored is None else np.ascontiguousarray(stored).data)
        return digest.hexdigest()

    def _on_all(self, values: Floats | Ints, fill: float) -> np.ndarray:
        rows, n_spots = self.intake.study.rows, self.intake.adata.n_obs
        if is_identity(rows, n_spots):
            return values
        result = np.full((n_spots, *values.shape[1:]), fill, values.dtype)
        result[rows] = values
        return result


def _rows(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    return [] if table is None else table.to_dict("records")


def stored_frames(
    stored: Stored, features: Floats, points: Shards[Floats], rows: Ints
) -> Shards[Frame]:
    """The frames of a run, with the smoothing that it used. All arguments are of `rows`."""
    scales = inputs.column(stored.adata, stored.keys.scale).to_numpy(np.float32)[rows]
    steps = [float(np.nan_to_num(own).max()) for own in points.split(scales).parts]
    return points.map(_frame, points.split(features), points.holding(steps))


def _frame(points: Floats, features: Floats, steps: float) -> Frame:
    return Frame(features, points, Diffusion.over(tissue_graph(points), steps))


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
