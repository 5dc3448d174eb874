"""Spatially variable genes: over the whole tissue, and of each domain against its neighbours."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.counts import gene_counts
from parcella.adapters.measured import gene_panels
from parcella.adapters.overlaid import placed
from parcella.adapters.variables import symbols
from parcella.biology.genes.domain_sums import domain_sums, shared_sums, spatial_pass
from parcella.biology.genes.gene_pass import GenePass, GeneSums
from parcella.biology.genes.marker_genes import statistics, tidy, versus
from parcella.biology.genes.marker_rule import is_marker
from parcella.biology.groups import means
from parcella.biology.labelled import Labelled
from parcella.biology.multiple_testing import adjusted
from parcella.biology.regions.summaries import border_shares, touching
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.panels import Panels
from parcella.core.workers import connected
from parcella.features.normalisation import logged

if TYPE_CHECKING:
    from distributed import Client

ADJOINING = 3
# SpaGCN's thresholds (Hu et al. 2021).
LEAST_FOLD_CHANGE = 1.5
LEAST_DETECTED = 0.8


def spatial_genes(
    adata: AnnData,
    *,
    per_domain: bool = False,
    key: str = "domain",
    layer: str | None = None,
    client: "Client | str | None" = None,
) -> pd.DataFrame:
    """Find genes with a spatial pattern.

    A gene that only some sections measured is tested in those sections.

    Parameters
    ----------
    adata
        Spots with counts and coordinates. Only `per_domain` needs domains.
    per_domain
        Test each domain against the three that it borders most, as SpaGCN and HAST do.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.
    client
        A `distributed.Client`, or a Dask scheduler's address, whose workers read the counts.

    Returns
    -------
    A row per gene with `morans_i`, `pval` and `padj`, highest first; this needs no domains.
    With `per_domain`, the genes raised 1.5-fold at `padj` < 0.05, with the columns of `markers`,
    `against`, `morans_i`, and `strict` for those that also pass SpaGCN's own filter.

    Examples
    --------
    >>> parcella.spatial_genes(adata).head(10)
    >>> parcella.spatial_genes(adata, per_domain=True).query("strict")
    """
    with connected(client):
        if per_domain:
            return spatial_gene_tables(adata, key=key, layer=layer)[1]
        if key in adata.obs:
            work = spatial_pass(Labelled(adata, key, layer))
        else:
            panels, (coordinates, sections) = gene_panels(adata), placed(adata)
            values = logged(gene_counts(adata, layer).on_workers(), panels.common)
            work = GenePass.spatial(values, coordinates, sections.codes, panels)
        return _ranked(symbols(adata.var).to_numpy(), work.panels, *_morans_i(work.run()))


def spatial_gene_tables(
    adata: AnnData, *, key: str = "domain", layer: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Make both tables of `spatial_genes` at once, which is faster than two calls.

    Parameters
    ----------
    adata
        Spots with domains.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    The table over the whole tissue, and the table of `per_domain=True`.

    Examples
    --------
    >>> overall, per_domain = parcella.biology.spatial_gene_tables(adata)
    """
    spots = Labelled(adata, key, layer)
    adjoining = [codes[:ADJOINING] for codes in touching(border_shares(spots))]
    tested = [code for code, others in enumerate(adjoining) if len(others)]
    if len(tested) == 0:
        raise InputError("No domain adjoins another, so none can be tested against its neighbours.")
    found = shared_sums(spots) or domain_sums(spots, [spots.labels], spatial=True)
    index, pval = _morans_i(found.sums)
    groupings = [versus(code, adjoining[code], len(spots.names)) for code in tested]
    columns = []
    results = found.rank_sums(spots.labels, groupings)
    for code, ranks in zip(tested, results, strict=True):
        column = statistics(ranks, 0)
        mean_in, mean_out = means(ranks.sums, ranks.sizes)
        strict = (
            (mean_in - mean_out > np.log(LEAST_FOLD_CHANGE))
            & (column["detected_in"] > LEAST_DETECTED)
            & (column["detected_in"] > column["detected_out"])
        )
        names = ", ".join(spots.names[other] for other in adjoining[code])
        against = np.full(len(index), names, dtype=object)
        columns.append(column | {"against": against, "morans_i": index, "strict": strict})
    table = tidy(spots.names, spots.genes, tested, columns)
    raised = table["log2_fold_change"] > np.log2(LEAST_FOLD_CHANGE)
    per_domain = table[raised & is_marker(table)].reset_index(drop=True)
    return _ranked(spots.genes, spots.panels, index, pval), per_domain


def _morans_i(sums: GeneSums) -> tuple[Floats, Floats]:
    assert sums.moran is not None
    return sums.moran.test()


def _ranked(genes: np.ndarray, panels: Panels, index: Floats, pval: Floats) -> pd.DataFrame:
    table = pd.DataFrame({"gene": genes, "morans_i": index, "pval": pval, "padj": adjusted(pval)})
    table = table[panels.genes.any(axis=0)]
    return table.sort_values("morans_i", ascending=False, kind="stable", ignore_index=True)
