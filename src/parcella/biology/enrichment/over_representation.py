"""Over-representation of gene sets among each domain's markers."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse, stats

from parcella.biology.enrichment.gene_sets import GeneSets, describe_gene_sets, load_gene_sets
from parcella.biology.genes import marker_genes
from parcella.biology.genes.marker_rule import top_markers
from parcella.biology.multiple_testing import adjusted
from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.errors import InputError
from parcella.core.progress import step

FEWEST_GENES = 2


@step("Testing gene sets")
def enrich(
    adata: AnnData,
    gene_sets: GeneSets,
    *,
    n_markers: int = 100,
    markers: pd.DataFrame | None = None,
    key: str = "domain",
    layer: str | None = None,
) -> pd.DataFrame:
    """Test gene sets among each domain's markers, with the detected genes as background.

    Where sections have different panels, a domain's background is the genes that were tested in it.

    Parameters
    ----------
    adata
        Spots with domains.
    gene_sets
        A GMT file, a list or folder of them, a mapping from names to genes, or "human", "mouse"
        or "zebrafish" for the Gene Ontology, which is downloaded once. Letter case is ignored.
    n_markers
        The most markers to take from a domain.
    markers
        The whole table of `parcella.markers`, if you have it.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.

    Returns
    -------
    A row per domain and `term` with an `overlap` of two or more, best first, with `set_size`,
    `n_markers`, `fold_enrichment`, the hypergeometric `pval`, `padj` (Benjamini–Hochberg over
    all of the domain's sets, listed or not) and the `genes`. `attrs["gene_sets"]` names
    where the sets came from.

    Examples
    --------
    >>> parcella.enrich(adata, gene_sets="human").groupby("domain", observed=True).head(3)
    """
    sets = load_gene_sets(gene_sets)
    markers = marker_genes.markers(adata, key=key, layer=layer) if markers is None else markers
    measured = markers["gene"][markers["detected_in"] + markers["detected_out"] > 0].unique()
    detected = pd.Index(measured).str.upper().unique()
    terms, members = _membership(sets, detected)
    codes, names = pd.factorize(markers["gene"])
    places = detected.get_indexer(pd.Index(names).str.upper())[codes]
    top = top_markers(markers, n_markers)
    tables = []
    for domain in markers["domain"].unique():
        genes = top["gene"][top["domain"] == domain]
        genes = genes[~genes.str.upper().duplicated()].to_numpy()
        own = places[(markers["domain"] == domain).to_numpy() & (places >= 0)]
        background = np.bincount(own, minlength=len(detected)).clip(max=1)
        set_sizes, n_genes = members @ background, background.sum()
        hits = members[:, detected.get_indexer([gene.upper() for gene in genes])]
        hits.sort_indices()
        overlaps = np.diff(hits.indptr)
        pval = _at_least(overlaps, set_sizes, len(genes), n_genes)
        pval[set_sizes < FEWEST_GENES] = np.nan
        rows = np.flatnonzero(overlaps >= FEWEST_GENES)
        rows = rows[np.argsort(pval[rows], kind="stable")]
        found, starts = genes[hits.indices].tolist(), hits.indptr.tolist()
        table = {
            "domain": pd.Series(domain, range(len(rows)), dtype=markers["domain"].dtype),
            "term": terms[rows],
            "overlap": overlaps[rows],
            "set_size": set_sizes[rows],
            "n_markers": len(genes),
            "fold_enrichment": overlaps[rows] / set_sizes[rows] / len(genes) * n_genes,
            "pval": pval[rows],
            "padj": adjusted(pval)[rows],
            "genes": np.array([", ".join(found[starts[i] : starts[i + 1]]) for i in rows], object),
        }
        tables.append(pd.DataFrame(table))
    result = pd.concat(tables, ignore_index=True)
    result.attrs["gene_sets"] = describe_gene_sets(gene_sets, len(sets))
    return result


def _at_least(overlaps: Ints, set_sizes: Ints, n_markers: int, n_genes: int) -> Floats:
    """The chance of each overlap or a larger one. Thousands of sets share a few hundred sizes."""
    cases, which = np.unique(set_sizes * (n_markers + 1) + overlaps, return_inverse=True)
    sizes, found = np.divmod(cases, n_markers + 1)
    return stats.hypergeom.sf(found - 1, n_genes, sizes, n_markers)[which]


def _membership(sets: dict[str, set[str]], background: pd.Index) -> tuple[np.ndarray, Sparse]:
    """The terms with enough measured genes, and a terms × genes matrix of ones."""
    listed = [gene for genes in sets.values() for gene in genes]
    columns = background.get_indexer(listed)
    rows = np.repeat(np.arange(len(sets)), [len(genes) for genes in sets.values()])
    measured = columns >= 0
    entries = np.ones(measured.sum(), dtype=bool), (rows[measured], columns[measured])
    members = sparse.csr_array(entries, shape=(len(sets), len(background)))
    usable = np.flatnonzero(np.diff(members.indptr) >= FEWEST_GENES)
    if len(usable) == 0:
        raise InputError(
            f"No gene set has two of the measured genes: the sets name {sorted(listed[:3])}, "
            f"the data {list(background[:3])}."
        )
    return np.array(list(sets), dtype=object)[usable], members[usable]
