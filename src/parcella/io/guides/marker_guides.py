"""Marker genes as a guide: how strongly each spot expresses each domain's genes."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from parcella.adapters.counts import gene_counts, usable_genes
from parcella.adapters.variables import symbols
from parcella.core.arrays import Floats, Sparse
from parcella.core.errors import InputError
from parcella.features.normalisation import logged
from parcella.io.guides.target import Target


def marker_pairs(markers: Mapping[object, object] | Iterable[tuple[object, object]]) -> pd.Series:
    """Names by gene. A domain's genes are a list, or one text with commas between them."""
    pairs = [
        (gene.strip(), name)
        for name, genes in (markers.items() if isinstance(markers, Mapping) else markers)
        for gene in _genes(genes)
        if gene.strip()
    ]
    return pd.Series([name for _, name in pairs], [gene for gene, _ in pairs], object)


def _genes(genes: object) -> Iterable[str]:
    if isinstance(genes, Iterable) and not isinstance(genes, str):
        return map(str, genes)
    return re.split(r"[,;\s]+", str(genes))


def marker_scores(markers: pd.Series, n_names: int, target: Target) -> tuple[Floats, pd.Series]:
    """(spots of the study, names): sums of standardised log expression; and the markers found.

    `markers` holds a code for each gene. Genes are matched by name or symbol, in any case.
    """
    adata, source, rows = target.adata, target.intake.source, target.intake.study.rows
    if adata.X is None and source.layer is None:
        raise InputError("Marker genes need counts, and X is empty.")
    usable = usable_genes(adata, rows)
    known = pd.concat(
        pd.DataFrame({"key": names.str.casefold(), "column": np.arange(adata.n_vars)})[usable]
        for names in (adata.var_names, symbols(adata.var))
    )
    wanted = pd.DataFrame({"key": markers.index.str.casefold(), "code": markers.to_numpy()})
    found = wanted["key"].isin(known["key"]).to_numpy()
    if not found.any():
        raise InputError(
            f"None of the guide's marker genes, such as {markers.index[0]!r}, was measured; the "
            f"data's names are like {list(symbols(adata.var)[:3])}."
        )
    if len(missing := markers.index[~found].unique()):
        target.warn(
            f"{len(missing):,} of the guide's {markers.index.nunique():,} marker genes were not "
            f"measured: {', '.join(missing[:10])}{', …' * (len(missing) > 10)}."
        )
    pairs = wanted.merge(known)
    columns, places = np.unique(pairs["column"], return_inverse=True)
    counts = gene_counts(adata, source.layer, source.values)
    values = logged(counts, usable).genes(columns).read()[rows]
    weights = np.zeros((len(columns), n_names), np.float32)
    weights[places, pairs["code"]] = 1 / _spreads(values)[places]
    return values @ weights, markers[found]


def _spreads(values: Sparse) -> Floats:
    variances = values.power(2).mean(axis=0) - np.square(values.mean(axis=0))
    return np.sqrt(np.maximum(variances, 1e-6))
