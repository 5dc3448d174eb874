"""A fitted model: make it, save it, load it, and label new sections with it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.intake import framed, take_in
from parcella.adapters.palette import stored_colours
from parcella.adapters.results import Results, stored_basis, stored_frames
from parcella.adapters.schema import Keys, Params, Record, Source
from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.mixture import Mixtures
from parcella.core.progress import step
from parcella.core.shards import Shards
from parcella.core.tissue import Frame
from parcella.core.workers import connected
from parcella.domains import find_domains
from parcella.features.extraction import Basis
from parcella.features.settings import Features
from parcella.integration.joint_space import joint_tissue
from parcella.io.gene_matching import match_genes, named_genes
from parcella.methods import Adaptive, Embedding
from parcella.model import storage
from parcella.model.reference import Reference

if TYPE_CHECKING:
    from distributed import Client

SMALLEST_COVER = 0.5


@dataclass(frozen=True, repr=False)
class Model:
    """Domains, and what it takes to recognise them in other sections. See `parcella.fit`."""

    domains: list[str]
    colours: list[str]
    genes: pd.DataFrame
    loadings: Floats
    features: Features
    reference: Reference

    def __repr__(self) -> str:
        return f"Model({len(self.domains)} domains, {len(self.genes)} genes)"

    @classmethod
    def from_result(cls, adata: AnnData, *, key: str = "domain") -> "Model":
        """The model of the domains as they stand in `adata`, curation included.

        Examples
        --------
        >>> parcella.biology.rename(adata, {"1": "White matter"})
        >>> parcella.Model.from_result(adata).save("model.parcella")
        """
        stored = Stored(adata, key)
        if (basis := stored_basis(stored)) is None:
            raise InputError("A model needs domains that find_domains found from counts.")
        labels, coordinates = stored.labels, stored.coordinates
        stitched = bool(stored.params.stitch)
        frames = framed(np.flatnonzero(labels.codes >= 0), stored.sections, stitched)
        points = Shards.of([coordinates[own] for own in frames])
        rows = np.concatenate(frames)
        features = inputs.matrix(adata, stored.keys.features)[rows, : basis.loadings.shape[1]]
        with step("Making the model"):
            smoothed = stored_frames(stored, features, points, rows).map(Frame.smoothed).joined()
        settings = {"clip": None} | stored.params.settings["features"]
        return cls(
            list(labels.categories),
            stored_colours(stored),
            named_genes(adata.var.iloc[basis.genes]),
            basis.loadings,
            Features(**{name: np.asarray(value).tolist() for name, value in settings.items()}),
            Reference.fit(smoothed, labels.codes[rows]),
        )

    def save(self, path: str | Path) -> None:
        """Write the model to one file, which holds no expression of single spots and no code."""
        reference = self.reference
        arrays = vars(reference.mixture) | {"loadings": self.loadings, "owners": reference.domains}
        description = {
            "domains": self.domains,
            "colours": self.colours,
            "genes": self.genes.to_dict("split"),
            "features": asdict(self.features),
            "usual_distance": reference.usual_distance,
        }
        storage.write(Path(path), arrays, description)

    def predict(
        self,
        adata: AnnData,
        *,
        key_added: str = "domain",
        layer: str | None = None,
        spatial_key: str = "spatial",
        mask: str | None = None,
        library_key: str | None = None,
        client: "Client | str | None" = None,
        copy: bool = False,
    ) -> AnnData | None:
        """Label new sections with the model's domains. The options are those of `find_domains`.

        Tissue unlike any that the model has seen gets the nearest domain and a low confidence.

        Examples
        --------
        >>> parcella.load("model.parcella").predict(new)
        """
        source = Source(layer=layer, spatial_key=spatial_key, mask=mask, library_key=library_key)
        method = Adaptive(features=self.features)
        params = Params(method="model", settings={"features": self.features})
        with connected(client) as cluster, step("Applying the model"):
            basis = self._basis(adata.var)
            intake = take_in(adata, source, copy=copy, cluster=cluster)
            tissue = joint_tissue(intake.study, method, integrate=False, basis=basis)
            labelling, smoothed = self.reference.label(tissue)
            results = Results(intake, Keys.of(key_added), None, self.domains, self.colours)
            labellings = {len(self.domains): labelling}
            results.write(tissue, Embedding(smoothed), labellings, Record(params=params))
        return intake.adata if copy else None

    def _basis(self, var: pd.DataFrame) -> Basis:
        _, (ours, theirs) = match_genes({"the model": self.genes, "the data": var})
        matches = theirs @ ours.T
        present = matches.sum(axis=0) > 0
        weights = np.square(self.loadings).sum(axis=1)
        if (cover := weights[present].sum() / weights.sum()) < SMALLEST_COVER:
            raise InputError(
                f"The data has {present.sum()} of the model's {len(present)} genes, which carry "
                f"{cover:.0%} of its weight; it needs {SMALLEST_COVER:.0%}. Fit on shared genes."
            )
        genes = np.flatnonzero(matches.sum(axis=1))
        return Basis(genes, matches[genes] @ self.loadings)


def fit(adata: AnnData, n_domains: int | None = None, **options: Any) -> Model:
    """Run `find_domains`, with the same options, and return a model of its domains.

    Examples
    --------
    >>> model = parcella.fit(adata, 7)
    >>> model.save("model.parcella")
    """
    result = find_domains(adata, n_domains, **options)
    key = options.get("key_added", "domain")
    return Model.from_result(adata if result is None else result, key=key)


def load(path: str | Path) -> Model:
    """Read a saved model.

    Examples
    --------
    >>> parcella.load("model.parcella").domains
    ['White matter', '2', '3']
    """
    arrays, description = storage.read(Path(path))
    mixture = Mixtures(arrays["shares"], arrays["means"], arrays["precision"])
    return Model(
        description["domains"],
        description["colours"],
        pd.DataFrame(**description["genes"]),
        arrays["loadings"],
        Features(**description["features"]),
        Reference(mixture, arrays["owners"], description["usual_distance"]),
    )
