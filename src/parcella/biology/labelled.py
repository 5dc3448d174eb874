"""The spots that have a domain, with the arrays that the analyses share."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.measured import gene_panels
from parcella.adapters.stored import Stored
from parcella.biology.spot_measures import SpotMeasures, stored_counts, stored_measures
from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.categories import without_unused
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.panels import Panels
from parcella.features.normalisation import log_normalise, usual_total
from parcella.graphs.surroundings import surroundings

MOST_DOMAINS = 1000


class Labelled:
    """Masked spots take no part in any analysis. Each array is made on first use."""

    def __init__(self, adata: AnnData, key: str = "domain", layer: str | None = None) -> None:
        self.stored, self.layer = Stored(adata, key), layer
        labels = self.stored.labels
        self.kept = labels.codes >= 0
        if not self.kept.any():
            raise InputError(f"obs[{key!r}] labels no spot.")
        if (count := len(labels.categories)) > MOST_DOMAINS:
            raise InputError(
                f"obs[{key!r}] has {count} values; the limit is {MOST_DOMAINS} domains."
            )
        self.names: list[str] = list(labels.categories)
        self.labels: Ints = self.select(labels.codes).astype(np.intp)
        self.sizes: Ints = np.bincount(self.labels)
        self.genes = self.stored.gene_names.to_numpy(object)

    def select[Rows: Any](self, rows: Rows) -> Rows:
        """The labelled spots' part of something with a row for every spot."""
        return rows if self.kept.all() else rows[self.kept]

    def code(self, domain: str | int) -> int:
        """A domain's place in `names`."""
        if str(domain) not in self.names:
            raise InputError(f"There is no domain {str(domain)!r}; the domains are {self.names}.")
        return self.names.index(str(domain))

    def named(self, codes: Ints) -> pd.Categorical:
        """The `domain` column of a table."""
        return pd.Categorical.from_codes(codes, self.names)

    def groups(self, column: str) -> pd.Categorical:
        """The spots' values in a column of `obs`, as text; a blank is missing."""
        return without_unused(self.select(inputs.known_names(self.stored.adata, column)))

    @cached_property
    def sections(self) -> pd.Categorical:
        return without_unused(self.select(self.stored.sections))

    @cached_property
    def coordinates(self) -> Floats:
        return self.select(self.stored.coordinates)

    @cached_property
    def graph(self) -> Sparse:
        return surroundings(self.coordinates, self.sections.codes)

    @cached_property
    def panels(self) -> Panels:
        return self.select(gene_panels(self.stored.adata))

    def measured(self, columns: Ints) -> Mask:
        """(spots, columns): False where a gene is not on the spot's panel."""
        return self.panels.genes[:, columns][self.panels.of_spot]

    @cached_property
    def measures(self) -> SpotMeasures:
        """Of all spots, labelled or not."""
        return stored_measures(self.stored, self.layer, self._all_counts, self.panels.common)

    @cached_property
    def usual_depth(self) -> float:
        return usual_total(self.select(self.measures.depth))

    @cached_property
    def values(self) -> Matrix:
        """Logged expression at the usual depth; never smoothed."""
        logged = partial(log_normalise, total=self.usual_depth, genes=self.panels.common)
        return self.counts().then(logged)

    def counts(self) -> Matrix:
        return self.select(self._all_counts).on_workers()

    @cached_property
    def _all_counts(self) -> Matrix:
        return stored_counts(self.stored, self.layer)
