"""Read back what `find_domains` stored in an AnnData."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.counts import gene_counts
from parcella.adapters.schema import Keys, LevelRecord, Params, Record
from parcella.adapters.variables import is_gene, symbols
from parcella.core.arrays import Floats, Mask
from parcella.core.categories import without_unused
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix


@dataclass(frozen=True)
class Stored:
    """A labelling of the spots, with the inputs that it was found from.

    Any `obs` column serves as the labelling; one that Parcella did not write has default inputs.
    A further level has its own labels, confidence, colours and edits, and all else of its run.
    """

    adata: AnnData
    key: str = "domain"

    def __post_init__(self) -> None:
        if self.key not in self.adata.obs:
            raise InputError(f"There is no obs[{self.key!r}]: run parcella.find_domains first.")

    @property
    def run(self) -> str:
        """The key of the main level."""
        return LevelRecord.of(self.adata.uns.get(self.key)).level_of or self.key

    @property
    def keys(self) -> Keys:
        own, of_run = Keys.of(self.key), Keys.of(self.run)
        return replace(of_run, labels=own.labels, confidence=own.confidence, colours=own.colours)

    @property
    def record(self) -> Record:
        record = Record.of(self.adata.uns.get(self.run))
        if self.run == self.key:
            return record
        level = LevelRecord.of(self.adata.uns[self.key])
        params = replace(record.params, n_domains=level.n_domains)
        return replace(record, params=params, edits=level.edits)

    @property
    def params(self) -> Params:
        return self.record.params

    @property
    def labels(self) -> pd.Categorical:
        """Domain names as strings; an unlabelled spot has the code -1."""
        return without_unused(pd.Categorical(self.adata.obs[self.key])).rename_categories(str)

    @property
    def is_guided(self) -> Mask:
        """True for the spots whose label the user gave."""
        if self.record.guide is None or self.keys.guide not in self.adata.obs:
            return np.zeros(self.adata.n_obs, bool)
        return self.adata.obs[self.keys.guide].notna().to_numpy()

    @property
    def sections(self) -> pd.Categorical:
        return inputs.sections(self.adata, self.params.library_key)

    @property
    def coordinates(self) -> Floats:
        """Those that the domains were found from; of aligned sections, those before aligning."""
        key = inputs.unmoved_key(self.adata, self.params.spatial_key, stitch=False)
        return inputs.coordinates(self.adata, key)

    @property
    def unmoved_coordinates(self) -> Floats:
        """Where the spots lie in their section's image."""
        key, stitch = self.params.spatial_key, bool(self.params.stitch)
        return inputs.coordinates(self.adata, inputs.unmoved_key(self.adata, key, stitch))

    @property
    def embedding(self) -> Floats:
        return inputs.matrix(self.adata, self.keys.embedding)

    def amend(self, **entries: Any) -> None:
        """Set entries of the record. Those that this release does not know are kept."""
        earlier = self.adata.uns.get(self.key)
        self.adata.uns[self.key] = (earlier if isinstance(earlier, dict) else {}) | entries

    @property
    def gene_names(self) -> pd.Index:
        """What to call each column: its symbol where the data names genes by Ensembl id."""
        return symbols(self.adata.var)

    @property
    def is_gene(self) -> Mask:
        """False for the columns that no analysis lists, such as control probes."""
        return is_gene(self.adata.var)

    def counts(self, layer: str | None = None) -> Matrix:
        """Linear values, with the columns that are not genes emptied."""
        own = layer in (None, self.params.layer)
        stated = self.params.values if own else None
        return gene_counts(self.adata, layer or self.params.layer, stated)


def remove_columns(adata: AnnData, *columns: str) -> None:
    """Those that `obs` has."""
    for column in adata.obs.columns.intersection(list(columns)):
        del adata.obs[column]
