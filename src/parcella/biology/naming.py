"""A suggested name for each domain, with its reason."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.schema import CELL_TYPES_KEY, CellTypeKeys
from parcella.biology.cell_types.composition import type_amounts, type_sums
from parcella.biology.enrichment.over_representation import enrich
from parcella.biology.genes.marker_rule import SIGNIFICANT
from parcella.biology.groups import row_shares
from parcella.biology.labelled import Labelled
from parcella.core.errors import InputError
from parcella.io.tables.marker_lists import marker_lists

# A type names a domain if it has this share of it, and this many times its odds elsewhere.
LEAST_SHARE, LEAST_ODDS, FEWEST_SPOTS = 0.15, 2.0, 10
# A list of markers names a domain if this share of its measured genes are the domain's markers.
LEAST_COVERED = 0.25
MOST_PARTS, SHOWN_GENES = 2, 5


def suggest_names(
    adata: AnnData,
    *,
    cell_types: str | None = None,
    marker_table: pd.DataFrame | Mapping[str, Iterable[str]] | str | PathLike[str] | None = None,
    markers: pd.DataFrame | None = None,
    key: str = "domain",
) -> pd.DataFrame:
    """Suggest a name for each domain from its cell types, or known markers. Nothing is renamed.

    Parameters
    ----------
    adata
        Spots with domains.
    cell_types
        As in `parcella.biology.composition`; by default the result of `parcella.deconvolve`.
    marker_table
        Known markers to use instead: a table or file with the columns `cell_type` and `gene`, a
        GMT file, or a mapping from names to genes.
    markers
        The whole table of `parcella.markers`, if you have it.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    A row per `domain`, with the `suggested_name` and the `reason`. The name is missing where
    nothing stands out. `parcella.biology.name_edits` turns the table into a curation file.

    Examples
    --------
    >>> names = parcella.biology.suggest_names(adata)
    >>> parcella.biology.suggest_names(adata, marker_table={"Myelin": ["MBP", "PLP1", "MOBP"]})
    """
    spots = Labelled(adata, key)
    if marker_table is not None and cell_types is not None:
        raise InputError("Give cell_types or a marker_table, not both.")
    if marker_table is not None:
        lists = marker_lists(marker_table)
        found = list(_by_markers(enrich(adata, lists, markers=markers, key=key), spots.names))
    elif cell_types is None and CELL_TYPES_KEY not in adata.obsm:
        raise InputError("Names need cell types or a marker_table: run parcella.deconvolve first.")
    else:
        found = list(_by_types(spots, cell_types or CELL_TYPES_KEY))
    table = pd.DataFrame(found, columns=["suggested_name", "reason"], dtype=object)
    # Two domains cannot have one name.
    names = table["suggested_name"]
    taken = names.notna() & (names.duplicated(keep=False) | names.isin(spots.names))
    own = taken & (names != np.array(spots.names, object))
    table.loc[own, "suggested_name"] = [f"{names[i]} ({spots.names[i]})" for i in names.index[own]]
    table.insert(0, "domain", spots.named(np.arange(len(table))))
    return table


def name_edits(names: pd.DataFrame) -> pd.DataFrame:
    """Turn suggested names into edits, to be saved as a curation file or applied.

    Parameters
    ----------
    names
        The table of `parcella.biology.suggest_names`.

    Returns
    -------
    A row for each domain with a name: `action`, `domain`, `value` and the `reason`.

    Examples
    --------
    >>> edits = parcella.biology.name_edits(parcella.biology.suggest_names(adata))
    >>> edits.to_csv("curation.csv", index=False)
    >>> parcella.curate(adata, edits)
    """
    named = names.dropna(subset="suggested_name").rename(columns={"suggested_name": "value"})
    return named.assign(action="rename")[["action", "domain", "value", "reason"]]


def _by_types(spots: Labelled, cell_types: str) -> Iterator[tuple[str | None, str]]:
    names, amounts = type_amounts(spots, cell_types)
    sums = type_sums(amounts, spots.labels, len(spots.names))
    inside, outside = row_shares(sums), row_shares((sums.sum(axis=0) - sums).clip(0))
    flags = spots.stored.adata.obs.get(CellTypeKeys.of(cell_types).flagged)
    flagged = np.zeros(len(spots.labels)) if flags is None else spots.select(flags.to_numpy(float))
    poor = np.bincount(spots.labels, flagged) / spots.sizes
    for code, (here, there) in enumerate(zip(inside, outside, strict=True)):
        raised = here * (1 - there) >= LEAST_ODDS * there * (1 - here)
        order = np.argsort(there - here, kind="stable")
        best = order[(raised & (here >= LEAST_SHARE) & (here > there))[order]][:MOST_PARTS]
        # A second type joins the name only if it is at least half as raised as the first.
        best = best[2 * (here - there)[best] >= (here - there)[best].max(initial=0)]
        if spots.sizes[code] < FEWEST_SPOTS or not there.any():
            yield None, "It has too few spots, or no other domain, to be compared with."
        elif poor[code] > 0.5:
            yield None, f"The reference explains {poor[code]:.0%} of its spots poorly."
        elif len(best) == 0:
            yield None, "No cell type stands out from the rest of the tissue."
        else:
            reasons = (
                f"{names[t]}: {here[t]:.0%} of its cells, {there[t]:.0%} elsewhere." for t in best
            )
            yield " + ".join(names[best]), " ".join(reasons)


def _by_markers(terms: pd.DataFrame, domains: list[str]) -> Iterator[tuple[str | None, str]]:
    covered = terms["overlap"] >= LEAST_COVERED * terms["set_size"]
    terms = terms[covered & (terms["padj"] < SIGNIFICANT)]
    for domain in domains:
        best = terms[terms["domain"] == domain].head(MOST_PARTS)
        reasons = (
            f"{row.term}: {row.overlap} of its {row.set_size} measured markers mark this domain "
            f"({', '.join(row.genes.split(', ')[:SHOWN_GENES])})."
            for row in best.itertuples()
        )
        yield (
            " + ".join(best["term"]) or None,
            " ".join(reasons) or "No list of markers stands out.",
        )
