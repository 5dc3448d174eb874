"""A fitted model: make it, save it, load it, and label new sections with it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.basis import by_gene, calibration_of, calibration_record, stored_basis
from parcella.adapters.intake import take_in
from parcella.adapters.palette import stored_colours
from parcella.adapters.results import stored_frames
from parcella.adapters.schema import Keys, Source
from parcella.adapters.spots import framed
from parcella.adapters.stored import Stored
from parcella.core.errors import InputError
from parcella.core.mixture import Mixtures
from parcella.core.progress import step
from parcella.core.shards import Shards
from parcella.core.tissue import Frame
from parcella.core.workers import connected
from parcella.domains import find_domains
from parcella.features.extraction import Basis
from parcella.features.settings import Features
from parcella.io.gene_matching import named_genes
from parcella.model import storage
from parcella.model.prediction import label_sections
from parcella.model.reference import Reference, typical_rows

if TYPE_CHECKING:
    from distributed import Client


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
    def from_result(cls, adata: AnnData, *, key: str = "domain") -> Model:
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
        stitched, sections = bool(stored.params.stitch), stored.sections
        rows = np.flatnonzero(labels.codes >= 0)
        codes, of_spot = labels.codes[rows], sections.codes[rows] * (not stitched)
        frames = framed(rows[typical_rows(coordinates[rows], of_spot, codes)], sections, stitched)
        points = Shards.of([coordinates[own] for own in frames])
        rows = np.concatenate(frames)
        features = inputs.matrix(adata, stored.keys.features)[rows, : basis.loadings.shape[1]]
        with step("Making the model"):
            smoothed = stored_frames(stored, features, points, rows).map(Frame.smoothed).joined()
        # The other genes count towards a spot's depth, so the model must know them too.
        known = (
            basis.genes if basis.calibration is None else np.flatnonzero(basis.calibration.shares)
        )
        return cls(
            list(labels.categories),
            stored_colours(stored),
            named_genes(adata.var.iloc[known]),
            basis.among(known),
            Features.from_record(stored.params.settings["features"]),
            Reference.fit(smoothed, labels.codes[rows], np.bincount(codes)),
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
        with connected(client) as cluster, step("Applying the model"):
            intake = take_in(adata, source, copy=copy, cluster=cluster, shared_genes=False)
            label_sections(self, intake, Keys.of(key_added))
        return intake.adata if copy else None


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
        Features.from_record(description["features"]),
        Reference(mixture, arrays["owners"], description["usual_distance"]),
    )
