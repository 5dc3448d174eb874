"""`parcella.deconvolve`: the cell types of each spot, from a single-cell reference."""

import logging
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.counts import gene_counts, usable_genes
from parcella.adapters.schema import CELL_TYPES_KEY, CellTypeKeys
from parcella.adapters.variables import symbols
from parcella.biology.cell_types import misfit
from parcella.biology.cell_types.cell_reference import matched
from parcella.biology.cell_types.estimation import TypeEstimate, estimate
from parcella.core.errors import checked_seed
from parcella.core.progress import step
from parcella.core.workers import connected
from parcella.graphs.surroundings import surroundings
from parcella.io.references import load_reference

if TYPE_CHECKING:
    from distributed import Client

NAMED_PAIRS = 5


@step("Estimating cell types")
def deconvolve(
    adata: AnnData,
    reference: AnnData | pd.DataFrame | str | PathLike[str],
    labels: str | PathLike[str] = "cell_type",
    *,
    single_cells: bool | None = None,
    layer: str | None = None,
    values: str | None = None,
    library_key: str | None = None,
    spatial_key: str = "spatial",
    key_added: str = CELL_TYPES_KEY,
    client: "Client | str | None" = None,
    random_state: int = 0,
) -> None:
    """Estimate which cell types each spot holds, or which type each single cell is.

    The model allows for each gene's capture on the two platforms and for the size of each type's
    cells, and borrows from neighbouring spots as far as that predicts a spot's own counts.

    Parameters
    ----------
    adata
        Spots, bins or cells with counts and coordinates. They need no domains.
    reference
        Labelled single cells, as an AnnData or a file: `.h5ad`, `.zarr`, a Seurat or
        SingleCellExperiment object, a 10x matrix or a table. Or a table of each type's mean counts
        per cell, as a DataFrame or a file, with the genes on either side.
    labels
        The reference's column of cell types. For a file without one, the path of a table with
        the cells' ids in its first column and their types in its last.
    single_cells
        Whether each row of `adata` is one cell. By default it is if the rows lie off any grid and
        are about as pure as the reference's cells.
    layer, values, library_key, spatial_key
        Where `adata` has its counts, sections and coordinates, as in `parcella.find_domains`.
    key_added
        The name under which the results are stored.
    client
        A `distributed.Client`, or a Dask scheduler's address, whose workers fit the spots.
    random_state
        The seed for the spots and cells that are sampled.

    Returns
    -------
    Nothing. With the default `key_added`, it stores:

    - `obsm["cell_types"]`: a table of each type's share of the spot's cells or, for single cells,
      of each type's probability
    - `obs["cell_types_label"]` and `obs["cell_types_probability"]`: the first type and its share
    - `obs["cell_types_unexplained"]`: the share of the spot's counts that the reference does not
      explain, and `obs["cell_types_flagged"]`, which is true where that stands out
    - `uns["cell_types"]`: `notes` in words, the pairs of types that are `lookalikes`, the
      `confusion` between all types, and their relative `sizes`

    Examples
    --------
    >>> parcella.deconvolve(adata, "atlas.h5ad", labels="cell_type")
    >>> parcella.biology.composition(adata)
    """
    rng = np.random.default_rng(checked_seed(random_state))
    points, sections = inputs.coordinates(adata, spatial_key), inputs.sections(adata, library_key)
    given, column = load_reference(reference, labels, symbols(adata.var).union(adata.var_names))
    usable = usable_genes(adata, np.arange(adata.n_obs))
    graph = surroundings(points, sections.codes)
    largest = points[sections.codes == np.bincount(sections.codes).argmax()]
    with connected(client):
        counts = gene_counts(adata, layer, values).on_workers()
        counts, known, notes = matched(counts, adata.var, usable, given, column)
        found = estimate(counts, known, largest, graph, single_cells, rng)

    names, keys = np.array(known.names, object), CellTypeKeys.of(key_added)
    pairs = [(names[a], names[b], share) for a, b, share in misfit.lookalikes(found.confusion)]
    flagged = misfit.standing_out(found.unexplained)
    for sentence in notes:
        logging.getLogger("parcella").warning("%s", sentence)
    for sentence in (said := _sentences(found, pairs, flagged, inferred=single_cells is None)):
        logging.getLogger("parcella").info("%s", sentence)
    adata.obsm[keys.shares] = pd.DataFrame(found.shares, adata.obs_names, names)
    adata.obs[keys.label] = pd.Categorical.from_codes(found.shares.argmax(axis=1), names)
    adata.obs[keys.probability] = found.shares.max(axis=1)
    adata.obs[keys.unexplained], adata.obs[keys.flagged] = found.unexplained, flagged
    alike = pd.DataFrame(pairs, columns=["cell_type", "lookalike", "mistaken"])
    adata.uns[keys.shares] = {
        "notes": notes + said,
        "lookalikes": alike.astype(
            {"cell_type": "category", "lookalike": "category", "mistaken": float}
        ),
        "confusion": found.confusion,
        "sizes": found.sizes,
        "n_genes": found.n_genes,
        "borrowed_counts": found.borrowed,
        "single_cells": found.single_cells,
    }


def _sentences(
    found: TypeEstimate, pairs: list[tuple[str, str, float]], flagged: np.ndarray, *, inferred: bool
) -> list[str]:
    said = []
    if inferred:
        said.append(
            "The rows lie off any grid and are about as pure as the reference's cells, so each is "
            "typed as one cell. single_cells=False (--no-single-cells) gives mixtures."
            if found.single_cells
            else "Each row is taken for a mixture of cells. single_cells=True (--single-cells) "
            "types each as one cell."
        )
    if pairs:
        named = "; ".join(f"{a} and {b}" for a, b, _ in pairs[:NAMED_PAIRS])
        more = f"; and {len(pairs) - NAMED_PAIRS} more pairs" * (len(pairs) > NAMED_PAIRS)
        said.append(f"These types are hard to tell apart, so trust their sum: {named}{more}.")
    if flagged.any():
        said.append(
            f"The reference explains {flagged.sum():,} of the {len(flagged):,} rows poorly. Where "
            "they lie together, it may lack a cell type."
        )
    return said
