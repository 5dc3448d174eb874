"""The values that the domains and the analyses are computed from."""

from functools import partial

import numpy as np
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.measured import stored_panels
from parcella.adapters.schema import Source
from parcella.adapters.variables import is_gene, symbols
from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.features.values import Restored

MOST_LABELS = 500


def gene_counts(adata: AnnData, layer: str | None = None, values: str | None = None) -> Matrix:
    """The counts that an analysis reads. Columns that are not genes are empty."""
    return _of_genes(adata, inputs.restored(adata, layer, values))


def usable_genes(adata: AnnData, rows: Ints) -> Mask:
    """The columns that can be features: genes that were measured at all of these spots."""
    return is_gene(adata.var) & stored_panels(adata)[rows].common


def measured_values(adata: AnnData, source: Source) -> tuple[Matrix | Floats, list[str]]:
    """Counts or ready features (`use_rep`, or scaled values), and what was decided about them."""
    layer, use_rep = source.layer, source.use_rep
    if use_rep is not None:
        if layer is not None or source.values is not None:
            raise InputError(f"Give {'a layer' if layer else 'values'} or use_rep, not both.")
        if use_rep in adata.obs and use_rep not in adata.obsm:
            return _one_hot(adata, use_rep), []
        return inputs.matrix(adata, use_rep), []
    ready = [key for key in adata.obsm if key.startswith("X_")]
    if ready and layer is None and (adata.X is None or adata.n_vars == 0):
        raise InputError(f"There are no counts: X is empty. Name one of {ready} with use_rep.")
    if adata.n_vars == 1:
        raise InputError("Domains need at least 2 genes, and there is 1.")
    try:
        found = inputs.restored(adata, layer, source.values)
    except inputs.ScaledValuesError:
        why = "as stated" if source.values else "for some are negative"
        sentence = f"The values are scaled, {why}, so they serve as features as they are."
        return inputs.expression(adata, layer).read().toarray(), [sentence]
    return _of_genes(adata, found), [found.decision] if found.decision else []


def of_usable_genes(
    adata: AnnData, values: Matrix | Floats, source: Source, shared: Mask | None
) -> tuple[Matrix | Floats, list[str]]:
    """The values that can be features, and a sentence on each kind of column that cannot.

    `shared` marks the genes that all sections measured. Without it, every gene stays.
    """
    if source.use_rep is not None:
        return values, []
    genes = is_gene(adata.var)
    usable = genes if shared is None else genes & shared
    if usable.sum() < 2:
        raise InputError(
            f"Domains need at least 2 genes that all sections measured, not {usable.sum()}."
        )
    unused = [
        (~genes, "are control probes or other features that are not genes, and are not analysed"),
        (genes & ~usable, "are genes that some sections did not measure, and shape no domain"),
    ]
    sentences = [
        f"{which.sum():,} columns, such as {symbols(adata.var)[which][0]}, {what}."
        for which, what in unused
        if which.any()
    ]
    if isinstance(values, Matrix):
        return only_columns(values, usable | ~genes), sentences
    return values if usable.all() else values[:, usable], sentences


def _one_hot(adata: AnnData, key: str) -> Floats:
    """A column for each label, such as a cell type. A spot without one gets the usual mixture."""
    labels = inputs.known_names(adata, key).remove_unused_categories()
    if not 2 <= (k := len(labels.categories)) <= MOST_LABELS:
        raise InputError(
            f"obs[{key!r}] has {k:,} different values; labels need 2 to {MOST_LABELS}."
        )
    known = labels.codes[labels.codes >= 0]
    return np.vstack([np.eye(k), np.bincount(known) / len(known)]).astype(np.float32)[labels.codes]


def _of_genes(adata: AnnData, found: Restored) -> Matrix:
    if found.linear.n_values == 0:
        raise InputError("There are no counts: all values are zero.")
    return only_columns(found.counts, is_gene(adata.var))


def only_columns(counts: Matrix, kept: Mask) -> Matrix:
    """With the other columns emptied, so that each keeps its number."""
    return counts if kept.all() else counts.then(partial(_emptied, kept))


def _emptied(kept: Mask, block: Sparse) -> Sparse:
    block = block.copy()
    block.data *= kept[block.indices]
    block.eliminate_zeros()
    return block
