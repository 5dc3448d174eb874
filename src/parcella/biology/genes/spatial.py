"""Spatially variable genes: over the whole tissue, and of each domain against its neighbours."""

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.biology.genes.autocorrelation import morans_i
from parcella.biology.genes.marker_genes import SIGNIFICANT, statistics, tidy, versus
from parcella.biology.genes.ranks import rank_sums
from parcella.biology.labelled import Labelled
from parcella.biology.regions.summaries import border_shares, touching
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.core.probabilities import benjamini_hochberg
from parcella.features.normalisation import logged
from parcella.graphs.surroundings import surroundings

ADJOINING = 3
# SpaGCN's thresholds (Hu et al. 2021).
LEAST_FOLD_CHANGE = 1.5
LEAST_DETECTED = 0.8


def spatial_genes(
    adata: AnnData, *, per_domain: bool = False, key: str = "domain", layer: str | None = None
) -> pd.DataFrame:
    """Find genes with a spatial pattern.

    Parameters
    ----------
    per_domain
        Test each domain against the three that it borders most, as SpaGCN and HAST do.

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
    if per_domain:
        return spatial_gene_tables(adata, key=key, layer=layer)[1]
    if key in adata.obs:
        return _ranked(adata.var_names, *_autocorrelation(Labelled(adata, key, layer)))
    coordinates, sections = inputs.coordinates(adata), inputs.sections(adata).codes
    graph = surroundings(coordinates, sections)
    values = logged(inputs.counts(adata, layer))
    return _ranked(adata.var_names, *morans_i(values, graph, coordinates, sections))


def spatial_gene_tables(
    adata: AnnData, *, key: str = "domain", layer: str | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Both tables of `spatial_genes`, for the work of the second.

    Examples
    --------
    >>> overall, per_domain = parcella.biology.spatial_gene_tables(adata)
    """
    spots = Labelled(adata, key, layer)
    adjoining = [codes[:ADJOINING] for codes in touching(border_shares(spots))]
    tested = [code for code, others in enumerate(adjoining) if len(others)]
    if len(tested) == 0:
        raise InputError("No domain adjoins another, so none can be tested against its neighbours.")
    index, pval = _autocorrelation(spots)
    groupings = [versus(code, adjoining[code], len(spots.names)) for code in tested]
    columns = []
    for code, ranks in zip(tested, rank_sums(spots.values, spots.labels, groupings), strict=True):
        column = statistics(ranks, 0)
        mean_in, mean_out = ranks.sums / ranks.sizes
        strict = (
            (mean_in - mean_out > np.log(LEAST_FOLD_CHANGE))
            & (column["detected_in"] > LEAST_DETECTED)
            & (column["detected_in"] > column["detected_out"])
        )
        names = ", ".join(spots.names[other] for other in adjoining[code])
        against = np.full(len(index), names, dtype=object)
        columns.append(column | {"against": against, "morans_i": index, "strict": strict})
    table = tidy(spots, tested, columns)
    raised = (table["score"] > 0) & (table["log2_fold_change"] > np.log2(LEAST_FOLD_CHANGE))
    per_domain = table[raised & (table["padj"] < SIGNIFICANT)].reset_index(drop=True)
    return _ranked(adata.var_names, index, pval), per_domain


def _autocorrelation(spots: Labelled) -> tuple[Floats, Floats]:
    return morans_i(spots.values, spots.graph, spots.coordinates, spots.sections.codes)


def _ranked(genes: pd.Index, index: Floats, pval: Floats) -> pd.DataFrame:
    padj, tested = pval.copy(), np.isfinite(pval)
    padj[tested] = benjamini_hochberg(pval[tested])
    table = pd.DataFrame({"gene": genes, "morans_i": index, "pval": pval, "padj": padj})
    return table.sort_values("morans_i", ascending=False, kind="stable", ignore_index=True)
