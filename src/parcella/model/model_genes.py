"""A new data set's genes, as those of a model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from parcella.core.arrays import Mask, Sparse
from parcella.core.errors import InputError
from parcella.features.census import gene_weights
from parcella.features.extraction import Basis
from parcella.features.settings import Features
from parcella.io.gene_matching import match_genes

SMALLEST_COVER = 0.5


@dataclass(frozen=True)
class GeneMap:
    """`columns` turns counts into those of the `basis`' genes, and one sum for all the others.

    The sum makes a spot's depth what it would be on the model's own genes: those that the model
    never saw are left out, and those that the data lacks are added at their usual share.
    """

    columns: Sparse
    basis: Basis

    def __call__(self, counts: Sparse) -> Sparse:
        return counts @ self.columns


def gene_maps(
    genes: pd.DataFrame,
    basis: Basis,
    settings: Features,
    var: pd.DataFrame,
    panels: Mapping[int, Mask],
) -> dict[int, GeneMap]:
    """A map for each panel, which says which genes of `var` were measured."""
    _, (ours, theirs) = match_genes({"the model": genes, "the data": var})
    matches = theirs @ ours.T
    return {
        code: _map(matches.multiply(own[:, None]).tocsr(), basis, settings)
        for code, own in panels.items()
    }


def _map(matches: Sparse, basis: Basis, settings: Features) -> GeneMap:
    present = matches.sum(axis=0) > 0
    found, weights = present[basis.genes], np.square(basis.loadings).sum(axis=1)
    if (cover := weights[found].sum() / weights.sum()) < SMALLEST_COVER:
        raise InputError(
            f"The data has {found.sum()} of the model's {len(found)} genes, which carry "
            f"{cover:.0%} of its weight; it needs {SMALLEST_COVER:.0%}. Fit on shared genes."
        )
    depth = np.ones(matches.shape[0])
    if basis.calibration is not None:
        shares = basis.calibration.shares
        counted = gene_weights(shares, settings)
        matches = matches.multiply(counted).tocsr()
        depth = matches.sum(axis=1) * (counted @ shares) / (counted @ (shares * present))
    chosen = matches[:, basis.genes[found]]
    others = sparse.csr_array(np.maximum(depth - chosen.sum(axis=1), 0)[:, None])
    columns = sparse.hstack([chosen, others], format="csr", dtype=np.float32)
    own = Basis(basis.genes[found], basis.loadings[found], basis.calibration)
    return GeneMap(columns, own.among(own.genes))
