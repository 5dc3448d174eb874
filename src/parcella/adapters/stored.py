"""Read back what `find_domains` stored in an AnnData."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix


@dataclass(frozen=True)
class Stored:
    """A labelling of the spots, with the inputs that it was found from.

    Any `obs` column serves as the labelling; one that Parcella did not write has default inputs.
    """

    adata: AnnData
    key: str = "domain"

    def __post_init__(self) -> None:
        if self.key not in self.adata.obs:
            raise InputError(f"There is no obs[{self.key!r}]: run parcella.find_domains first.")

    @property
    def record(self) -> dict[str, Any]:
        """`uns[key]`: settings, versions, evidence and training curves."""
        record = self.adata.uns.get(self.key)
        return record if isinstance(record, dict) else {}

    @property
    def params(self) -> dict[str, Any]:
        return self.record.get("params", {})

    @property
    def labels(self) -> pd.Categorical:
        """Domain names as strings; an unlabelled spot has the code -1."""
        labels = pd.Categorical(self.adata.obs[self.key])
        return labels.remove_unused_categories().rename_categories(str)

    @property
    def sections(self) -> pd.Categorical:
        return inputs.sections(self.adata, self.params.get("library_key"))

    @property
    def coordinates(self) -> Floats:
        return inputs.coordinates(self.adata, self.params.get("spatial_key", "spatial"))

    @property
    def unmoved_coordinates(self) -> Floats:
        """Where the spots lie in their section's image."""
        key, stitch = self.params.get("spatial_key", "spatial"), bool(self.params.get("stitch"))
        return inputs.coordinates(self.adata, inputs.unmoved_key(self.adata, key, stitch))

    @property
    def embedding(self) -> Floats:
        return inputs.matrix(self.adata, f"X_{self.key}")

    def counts(self, layer: str | None = None) -> Matrix:
        return inputs.counts(self.adata, layer or self.params.get("layer"))
