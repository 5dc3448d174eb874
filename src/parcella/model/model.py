"""A fitted model: make it, save it, load it, and label new sections with it."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.basis import by_gene, calibration_of, calibration_record, stored_basis
from parcella.adapters.intake import Intake, take_in
from parcella.adapters.measured import stored_panels
from parcella.adapters.palette import stored_colours
from parcella.adapters.results import Results, stored_frames
from parcella.adapters.schema import Keys, Params, Record, Source
from parcella.adapters.spots import framed
from parcella.adapters.stored import Stored
from parcella.clustering.labelling import Labelling
from parcella.core.errors import InputError
from parcella.core.mixture import Mixtures
from parcella.core.progress import step
from parcella.core.shards import Shards
from parcella.core.tissue import Frame, Tissue
from parcella.core.workers import connected
from parcella.domains import find_domains
from parcella.features.extraction import Basis
from parcella.features.settings import Features
from parcella.io.gene_matching import named_genes
from parcella.methods import Embedding
from parcella.model import storage
from parcella.model.model_genes import gene_maps
from parcella.model.prediction import Placed, place
from parcella.model.reference import Reference

if TYPE_CHECKING:
    from distributed import Client

# A section is foreign to a model if it knows less than this share of the spots.
LEAST_KNOWN = 0.5


@dataclass(frozen=True, repr=False)
class Model:
    """Domains, and what it takes to recognise them in other sections.

    `parcella.fit`, `parcella.load` and `Model.from_result` make one.

    Parameters
    ----------
    domains, colours
        The name and the colour of each domain.
    genes
        The genes of the study that the model was made from.
    basis, features
        Which of those genes it reads, and how their counts become features.
    reference
        What each domain looks like in those features.
    """

    domains: list[str]
    colours: list[str]
    genes: pd.DataFrame
    basis: Basis
    features: Features
    reference: Reference

    def __repr__(self) -> str:
        return f"Model({len(self.domains)} domains, {len(self.basis.genes)} genes)"

    @classmethod
    def from_result(cls, adata: AnnData, *, key: str = "domain") -> "Model":
        """The model of the domains as they stand in `adata`, curation included.

        Parameters
        ----------
        adata
            A result of `find_domains` that was found from counts.
        key
            The `obs` column with the domains.

        Returns
        -------
        The model. `adata` is not changed.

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
        # The other genes count towards a spot's depth, so the model must know them too.
        known = (
            basis.genes if basis.calibration is None else np.flatnonzero(basis.calibration.shares)
        )
        return cls(
            list(labels.categories),
            stored_colours(stored),
            named_genes(adata.var.iloc[known]),
            basis.among(known),
            Features(**{name: np.asarray(value).tolist() for name, value in settings.items()}),
            Reference.fit(smoothed, labels.codes[rows]),
        )

    def save(self, path: str | Path) -> None:
        """Write the model to one file, which holds no expression of single spots and no code.

        Parameters
        ----------
        path
            The file, usually `model.parcella`. It appears whole or not at all.

        Returns
        -------
        Nothing. `parcella.load` reads the file.

        Examples
        --------
        >>> parcella.fit(adata, 7).save("model.parcella")
        """
        reference, basis = self.reference, self.basis
        arrays = vars(reference.mixture) | {"loadings": basis.loadings, "owners": reference.domains}
        arrays |= calibration_record(basis) | {"chosen": basis.genes}
        if basis.calibration is not None:
            arrays["by_gene"] = by_gene(basis.calibration)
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
        values: str | None = None,
        spatial_key: str = "spatial",
        mask: str | None = None,
        library_key: str | None = None,
        client: "Client | str | None" = None,
        copy: bool = False,
    ) -> AnnData | None:
        """Label new sections with the model's domains, each section by itself.

        Tissue unlike any that the model has seen gets the nearest domain and a low confidence. A
        section that is mostly such tissue is named in a warning and in the report.

        Parameters
        ----------
        adata
            The new sections. Their genes are matched to the model's by id or by symbol.
        key_added, layer, values, spatial_key, mask, library_key, client, copy
            As for `find_domains`.

        Returns
        -------
        A labelled copy if `copy` is true, else None. The domains, their confidence, colours and
        settings are stored where `find_domains` stores them.

        Examples
        --------
        >>> parcella.load("model.parcella").predict(new)
        """
        source = Source(
            layer=layer, values=values, spatial_key=spatial_key, mask=mask, library_key=library_key
        )
        params = Params(method="model", settings={"features": self.features})
        with connected(client) as cluster, step("Applying the model"):
            intake = take_in(adata, source, copy=copy, cluster=cluster, shared_genes=False)
            placed = self._placed(intake)
            frames = placed.map(lambda own: own.frame)
            smoothed = frames.map(Frame.smoothed)
            labels, around, familiar = zip(
                *frames.map(self.reference.label, smoothed).gather(), strict=True
            )
            related = placed.map(lambda own: own.related).gather()
            known = [spots * section for spots, section in zip(familiar, related, strict=True)]
            labelling = Labelling(
                np.concatenate(labels), np.concatenate(around) * np.concatenate(known)
            )
            foreign = _foreign(intake, [spots.mean() for spots in known])
            results = Results(intake, Keys.of(key_added), None, self.domains, self.colours)
            tissue, record = Tissue(frames, {}, None, True), Record(params=params, inferred=foreign)
            results.write(tissue, Embedding(smoothed), {len(self.domains): labelling}, record)
        for sentence in foreign:
            logging.getLogger("parcella").warning("%s", sentence)
        return intake.adata if copy else None

    def _placed(self, intake: Intake) -> Shards[Placed]:
        study, panels = intake.study, stored_panels(intake.adata)
        if not isinstance(study.values, Shards):
            raise InputError("A model needs counts, and these values are scaled.")
        codes = [panels.of_spot[rows[0]] for rows in study.points.split(study.rows).parts]
        maps = gene_maps(
            self.genes, self.basis, intake.adata.var, {c: panels.genes[c] for c in set(codes)}
        )
        own = study.points.holding([maps[code] for code in codes])
        return study.values.map(place, study.points, own, self.features, self.reference)


def _foreign(intake: Intake, known: list[float]) -> list[str]:
    firsts = [rows[0] for rows in intake.study.points.split(intake.study.rows).parts]
    names = [
        name
        for name, share in zip(intake.sections[firsts], known, strict=True)
        if share < LEAST_KNOWN
    ]
    if not names:
        return []
    which = f" of {', '.join(names)}" if len(known) > 1 else ""
    return [
        f"Most of the tissue{which} is unlike any that the model has seen, so its labels should "
        "not be trusted. Find its domains anew."
    ]


def fit(adata: AnnData, n_domains: int | None = None, **options: Any) -> Model:
    """Run `find_domains`, with the same options, and return a model of its domains.

    Parameters
    ----------
    adata, n_domains, **options
        As for `find_domains`.

    Returns
    -------
    The model. Unless `copy` is true, the domains are also stored in `adata`.

    Examples
    --------
    >>> model = parcella.fit(adata, 7)
    >>> model.save("model.parcella")
    """
    result = find_domains(adata, n_domains, **options)
    key = options.get("key_added", "domain")
    return Model.from_result(adata if result is None else result, key=key)


def load(path: str | Path) -> Model:
    """Read a saved model, of this release or an earlier one.

    Parameters
    ----------
    path
        The file that `Model.save` or `parcella run` wrote.

    Returns
    -------
    The model.

    Examples
    --------
    >>> parcella.load("model.parcella").domains
    ['White matter', '2', '3']
    """
    arrays, description = storage.read(Path(path))
    chosen = arrays.get("chosen", np.arange(len(arrays["loadings"])))  # format 1 lists no others
    mixture = Mixtures(arrays["shares"], arrays["means"], arrays["precision"])
    return Model(
        description["domains"],
        description["colours"],
        pd.DataFrame(**description["genes"]),
        Basis(chosen, arrays["loadings"], calibration_of(arrays.get("by_gene"), arrays)),
        Features(**description["features"]),
        Reference(mixture, arrays["owners"], description["usual_distance"]),
    )
