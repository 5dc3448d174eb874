"""Write a run's results into an AnnData, and take an earlier run's embedding back out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.stored import Stored
from parcella.clustering.labelling import Labelling
from parcella.core.arrays import Floats, Ints, is_identity
from parcella.core.colours import domain_colours
from parcella.core.shards import Shards
from parcella.core.study import Study
from parcella.core.tissue import Frame, Tissue
from parcella.features.extraction import Basis
from parcella.graphs.diffusion import Diffusion
from parcella.graphs.neighbours import tissue_graph
from parcella.histology import ImageSettings
from parcella.methods import Embedding

LIBRARIES = ("parcella", "anndata", "numpy", "scipy", "torch")


@dataclass(frozen=True)
class Results:
    """One key of an AnnData. Spots that the study leaves out, being masked, are unlabelled."""

    adata: AnnData
    key: str
    study: Study
    #: Of a model's domains; domains that were just found are numbered and given colours.
    names: Sequence[str] = ()
    colours: Sequence[str] = ()

    def recall(self, fingerprint: str) -> tuple[Tissue, Embedding] | None:
        """The stored tissue and embedding, if they were computed from the same inputs."""
        record, obsm = self.adata.uns.get(self.key), self.adata.obsm
        if not isinstance(record, Mapping) or record.get("fingerprint") != fingerprint:
            return None
        needed = {self.key, f"{self.key}_scale", f"X_{self.key}", f"{self.key}_features"}
        if not needed <= {*self.adata.obs, *obsm}:
            return None
        study, result = self.study, Stored(self.adata, self.key)
        stored = {
            name: np.asarray(obsm[key])[study.rows] for name, key in self._matrices() if key in obsm
        }
        tissue = Tissue(
            frames=stored_frames(result, stored["features"], study.points, study.rows),
            views={name: study.views[name] for name in record.get("used_views", ())},
            basis=stored_basis(result),
            patterned=bool(record["supported"]),
            one_slide=bool(record["one_slide"]),
        )
        training = record["training"].to_dict("records") if "training" in record else []
        weights = dict(record.get("view_weights", {}))
        values = study.points.split(stored["values"]).placed()
        return tissue, Embedding(values, stored.get("reconstruction"), training, weights)

    def write(
        self,
        tissue: Tissue,
        embedding: Embedding,
        labellings: Mapping[int, Labelling],
        record: dict[str, Any],
    ) -> None:
        """Store the first labelling as the domains, and the others as alternatives."""
        adata, key, frames = self.adata, self.key, tissue.frames
        # A cluster can still fail here, so nothing is written before these have arrived.
        values, features = embedding.values.joined(), tissue.features
        steps = np.array(frames.map(lambda frame: frame.diffusion.steps).gather(), np.float32)
        (_, main), *others = labellings.items()
        names = self.names or [str(code + 1) for code in range(main.labels.max() + 1)]
        adata.obs[key] = pd.Categorical.from_codes(self._on_all(main.labels, -1), names)
        adata.obs[f"{key}_confidence"] = self._on_all(main.confidence.astype(np.float32), np.nan)
        matrices = vars(embedding) | {"values": values, "features": features}
        for name, stored_key in self._matrices():
            adata.obsm.pop(stored_key, None)
            if matrices[name] is not None:
                adata.obsm[stored_key] = self._on_all(matrices[name], 0)
        adata.obsm.pop(f"{key}_alternatives", None)
        if others:
            columns = {str(k): self._on_all(o.labels.astype(np.int16) + 1, 0) for k, o in others}
            adata.obsm[f"{key}_alternatives"] = pd.DataFrame(columns, index=adata.obs_names)
        adata.varm.pop(f"{key}_loadings", None)
        if tissue.basis:
            loadings = np.zeros((adata.n_vars, tissue.basis.loadings.shape[1]), np.float32)
            loadings[tissue.basis.genes] = tissue.basis.loadings
            adata.varm[f"{key}_loadings"] = loadings
        adata.obs[f"{key}_scale"] = self._on_all(np.repeat(steps, frames.sizes), np.nan)
        points = self.study.points.joined()
        colours = self.colours or domain_colours(points, main.labels, frames.codes)
        adata.uns[f"{key}_colors"] = list(colours)
        adata.uns[key] = plain(
            record
            | {
                "params": record["params"] | {"versions": _versions()},
                "supported": tissue.patterned,
                "one_slide": tissue.one_slide,
                "used_views": list(tissue.views) or None,
                "training": pd.DataFrame(embedding.training) if embedding.training else None,
                "view_weights": embedding.view_weights or None,
            }
        )

    def _matrices(self) -> list[tuple[str, str]]:
        extras = [(name, f"{self.key}_{name}") for name in ("features", "reconstruction")]
        return [("values", f"X_{self.key}"), *extras]

    def _on_all(self, values: Floats | Ints, fill: float) -> np.ndarray:
        if is_identity(self.study.rows, self.adata.n_obs):
            return values
        result = np.full((self.adata.n_obs, *values.shape[1:]), fill, values.dtype)
        result[self.study.rows] = values
        return result


def stored_basis(stored: Stored) -> Basis | None:
    """The genes and loadings that a run used, if it began from counts."""
    if (loadings := stored.adata.varm.get(f"{stored.key}_loadings")) is None:
        return None
    genes = np.flatnonzero(loadings.any(axis=1))
    return Basis(genes, np.asarray(loadings[genes]))


def stored_frames(
    stored: Stored, features: Floats, points: Shards[Floats], rows: Ints
) -> Shards[Frame]:
    """The frames of a run, with the smoothing that it used. All arguments are of `rows`."""
    scales = inputs.column(stored.adata, f"{stored.key}_scale").to_numpy(np.float32)[rows]
    steps = [float(np.nan_to_num(own).max()) for own in points.split(scales).parts]
    return points.map(_frame, points.split(features), points.holding(steps))


def _frame(points: Floats, features: Floats, steps: float) -> Frame:
    return Frame(features, points, Diffusion.over(tissue_graph(points), steps))


def plain(value: Any) -> Any:
    """Settings and records as nested dicts without None, which is what survives in `uns`."""
    if isinstance(value, ImageSettings):
        return value.record()
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items() if item is not None}
    return value


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
