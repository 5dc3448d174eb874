"""What each spot's counts add up to, which both its quality and its normalising rest on."""

from typing import NamedTuple

import numpy as np
from anndata import AnnData

from parcella.adapters.stored import Stored
from parcella.adapters.variables import symbols
from parcella.biology.remembered import remembered
from parcella.core.arrays import Floats, Mask, Sparse
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import with_values


class SpotMeasures(NamedTuple):
    """Of the genes that all spots measured, but for `n_values`, which counts those of any."""

    depth: Floats
    mitochondrial: Floats
    detected: Floats
    n_values: Floats


def mitochondrial(adata: AnnData) -> Mask:
    return np.asarray(symbols(adata.var).str.upper().str.startswith("MT-"))


def measure_spots(adata: AnnData, counts: Matrix, common: Mask) -> SpotMeasures:
    genes, in_mitochondria = np.array([common, common & mitochondrial(adata)], np.float32)

    def of_block(block: Sparse) -> Floats:
        lengths = np.diff(block.indptr).astype(np.float32)
        own = block @ in_mitochondria if in_mitochondria.any() else np.zeros_like(lengths)
        seen = lengths if common.all() else with_values(block, np.ones_like(block.data)) @ genes
        return np.column_stack([block @ genes, own, seen, lengths])

    return SpotMeasures(*counts.on_workers().by_spot(of_block).T)


def stored_counts(stored: Stored, layer: str | None) -> Matrix:
    return remembered(stored, ("counts", layer), lambda: stored.counts(layer))


def stored_measures(
    stored: Stored, layer: str | None, counts: Matrix, common: Mask
) -> SpotMeasures:
    """`counts` are the `stored_counts`."""
    name = "measures", layer, common.tobytes()
    return remembered(stored, name, lambda: measure_spots(stored.adata, counts, common))
