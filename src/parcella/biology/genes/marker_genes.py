"""Genes that set a domain apart from the rest, or from chosen others."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import stats

from parcella.biology.genes.domain_sums import domain_sums, shared_sums
from parcella.biology.genes.marker_rule import marker_counts
from parcella.biology.genes.ranks import RankSums
from parcella.biology.groups import means
from parcella.biology.labelled import Labelled
from parcella.biology.multiple_testing import adjusted
from parcella.core.arrays import Floats, Ints
from parcella.core.errors import InputError
from parcella.core.workers import connected

if TYPE_CHECKING:
    from distributed import Client


def markers(
    adata: AnnData,
    domain: str | int | None = None,
    *,
    against: str | int | Sequence[str | int] | None = None,
    key: str = "domain",
    layer: str | None = None,
    client: "Client | str | None" = None,
) -> pd.DataFrame:
    """Test every gene with Wilcoxon's rank-sum test, corrected for ties.

    A gene that only some sections measured is tested in those sections. Above 33 million
    counts that are not zero, each gene's values are rounded to at least 256 steps for ranking.

    Parameters
    ----------
    adata
        Spots with domains.
    domain
        The domain to test; by default each in turn.
    against
        The domain or domains to compare with; by default all others.
    key
        The column of `obs` that holds the domains.
    layer
        The layer with the counts; by default the one that the domains were found from, or `X`.
    client
        A `distributed.Client`, or a Dask scheduler's address, whose workers read the counts.

    Returns
    -------
    A row per domain and gene, highest `score` (z) first, with `auc`, a shrunk
    `log2_fold_change`, the detection rates `detected_in` and `detected_out`, `pval`, `padj`
    (Benjamini–Hochberg within the domain), and `n_detected`, the domain's spots with a count.
    With several sections, `sections_held` counts those of the `sections_tested` in which the gene
    alone has p < 0.05 in the same direction. There is no row for a gene that was not measured on
    both sides. `parcella.biology.top_markers` picks the rows that count as markers.

    Examples
    --------
    >>> parcella.markers(adata).groupby("domain", observed=True).head(5)
    >>> parcella.markers(adata, "3", against=["2", "4"])
    """
    with connected(client):
        spots = Labelled(adata, key, layer)
        every = range(len(spots.names))
        tested = list(every) if domain is None else [spots.code(domain)]
        if against is None:
            groupings, comparisons = [np.array(every)], {code: (0, code) for code in every}
        else:
            others = [spots.code(name) for name in np.atleast_1d(np.array(against, dtype=object))]
            tested = [code for code in tested if code not in others]
            groupings = [versus(code, others, len(every)) for code in tested]
            comparisons = {code: (grouping, 0) for grouping, code in enumerate(tested)}
        if len(every) == 1 or len(tested) == 0 or groupings[0].max() == 0:
            raise InputError("Markers need a domain to test and another one to compare it with.")
        found = shared_sums(spots) if against is None else None
        found = found or domain_sums(spots, [spots.labels], groupings, list(comparisons.values()))
    results, columns = found.rank_sums(spots.labels, groupings), []
    for code in tested:
        grouping, group = comparisons[code]
        columns.append(column := statistics(results[grouping], group))
        if (verdicts := found.sums.verdicts) is not None:
            able, higher, lower = verdicts[list(comparisons).index(code)].astype(int)
            held = np.select([column["score"] > 0, column["score"] < 0], [higher, lower])
            column |= {"sections_held": held, "sections_tested": able}
    table = tidy(spots.names, spots.genes, tested, columns)
    if against is None:
        for code in np.flatnonzero(marker_counts(table, spots.names).fillna(1) == 0).tolist():
            logging.getLogger("parcella").warning("Domain %s has no markers.", spots.names[code])
    return table


def versus(code: int, others: Sequence[int] | Ints, n_domains: int) -> Ints:
    """The grouping with one domain as group 0 and the others as group 1."""
    grouping = np.full(n_domains, -1)
    grouping[list(others)], grouping[code] = 1, 0
    return grouping


def statistics(ranks: RankSums, group: int) -> dict[str, Floats]:
    """The marker columns of one group against the others.

    `pval` is NaN for a gene that one side did not measure.
    """
    n_in = ranks.sizes[group]
    n_out = ranks.sizes.sum(axis=0) - n_in
    score = ranks.z[group]
    pval = np.where(n_in * n_out > 0, 2 * stats.norm.sf(np.abs(score)), np.nan)
    return {
        "score": score,
        "auc": 0.5 + means(ranks.excess[group], n_in * n_out),
        "log2_fold_change": _shrunk_fold_change(ranks, group, n_in, n_out),
        "detected_in": means(ranks.detected[group], n_in),
        "detected_out": means(ranks.detected.sum(axis=0) - ranks.detected[group], n_out),
        "pval": pval,
        "padj": adjusted(pval),
        "n_detected": ranks.detected[group].astype(np.int64),
    }


def _shrunk_fold_change(ranks: RankSums, group: int, n_in: Floats, n_out: Floats) -> Floats:
    """scanpy's, with both means raised by what one more spot with the gene adds to the small side.

    A gene in d spots of a domain and nowhere else so rises about (d + 1)-fold, on any scale.
    """
    total = ranks.sums.sum(axis=0)
    one_spot = means(total / ranks.detected.sum(axis=0).clip(1), np.minimum(n_in, n_out))
    sides = means(ranks.sums[group], n_in), means(total - ranks.sums[group], n_out)
    inside, outside = np.expm1(sides) + np.maximum(one_spot, 1e-30)
    return np.log2(inside / outside)


def tidy(
    names: list[str], genes: np.ndarray, tested: Sequence[int], columns: list[dict[str, Floats]]
) -> pd.DataFrame:
    """One table from each tested domain's columns, best genes first."""
    orders = [np.argsort(-column["score"], kind="stable") for column in columns]
    orders = [o[np.isfinite(c["pval"][o])] for c, o in zip(columns, orders, strict=True)]
    table = {
        "domain": pd.Categorical.from_codes(np.repeat(tested, list(map(len, orders))), names),
        "gene": genes[np.concatenate(orders)],
    }
    for name in columns[0]:
        table[name] = np.concatenate([c[name][o] for c, o in zip(columns, orders, strict=True)])
    return pd.DataFrame(table)
