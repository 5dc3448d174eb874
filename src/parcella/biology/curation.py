"""Rename, merge and split domains, in place."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from anndata import AnnData

from parcella.biology.drafts import COLUMNS, Draft
from parcella.core.errors import InputError
from parcella.io.guides.escapes import unescaped
from parcella.io.tables.text import read_sheet


def rename(adata: AnnData, names: Mapping[str, str], *, key: str = "domain") -> None:
    """Give domains new names. They keep their colours and their order.

    Parameters
    ----------
    adata
        The data, with domains from `parcella.find_domains`.
    names
        The new name of each domain that is to be renamed, by its present name. Two domains
        cannot get one name; use `merge` for that.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    Nothing. The labels in `obs[key]` and the colours in `uns[key + "_colors"]` are changed in
    place, and the edit is added to the table `uns[key]["edits"]`.

    Examples
    --------
    >>> parcella.biology.rename(adata, {"1": "White matter", "2": "Layer 6"})
    """
    draft = Draft(adata, key)
    draft.rename(names)
    draft.save()


def merge(
    adata: AnnData, domains: Sequence[str], *, name: str | None = None, key: str = "domain"
) -> None:
    """Join domains into one, with the colour of the first and, by default, its name.

    Parameters
    ----------
    adata
        The data, with domains from `parcella.find_domains`.
    domains
        The names of two or more domains.
    name
        The name of the joined domain.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    Nothing. The labels in `obs[key]` and the colours in `uns[key + "_colors"]` are changed in
    place, and the edit is added to the table `uns[key]["edits"]`.

    Examples
    --------
    >>> parcella.biology.merge(adata, ["3", "5"], name="Stroma")
    """
    if isinstance(domains, str) or len(domains) < 2:
        raise InputError(f"A merge needs a list of two or more domains, not {domains!r}.")
    draft = Draft(adata, key)
    for domain in domains[1:]:
        draft.merge(domain, domains[0])
    if name is not None:
        draft.rename({domains[0]: name})
    draft.save()


def split(adata: AnnData, domain: str, n_parts: int = 2, *, key: str = "domain") -> None:
    """Cluster one domain's embedding into parts, named "4.1", "4.2", … by falling size.

    Every other spot keeps its label, and the largest part keeps the colour.

    Parameters
    ----------
    adata
        The data, with domains from `parcella.find_domains`.
    domain
        The name of the domain to split.
    n_parts
        How many parts to make, from 2 to 20.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    Nothing. The labels in `obs[key]` and the colours in `uns[key + "_colors"]` are changed in
    place, and the edit is added to the table `uns[key]["edits"]`.

    Examples
    --------
    >>> parcella.biology.split(adata, "4", 3)
    """
    draft = Draft(adata, key)
    draft.split(domain, n_parts)
    draft.save()


def curate(adata: AnnData, edits: pd.DataFrame | str | Path, *, key: str = "domain") -> None:
    """Apply a table of edits in order: all of them or, if one is wrong, none.

    Parameters
    ----------
    adata
        The data, with domains from `parcella.find_domains`.
    edits
        A DataFrame, or a CSV or Excel file, with the columns `action`, `domain` and `value`. The
        value is the new name for "rename", the domain to join for "merge", the number of parts
        for "split", and a colour such as "#2f6fc4" for "colour".
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    Nothing. The labels in `obs[key]` and the colours in `uns[key + "_colors"]` are changed in
    place, and the edits are added to the table `uns[key]["edits"]`.

    Examples
    --------
    >>> parcella.curate(adata, "edits.csv")
    """
    table = edits if isinstance(edits, pd.DataFrame) else read_sheet(edits, COLUMNS).map(unescaped)
    if missing := [name for name in COLUMNS if name not in table]:
        raise InputError(f"The table of edits lacks the columns {missing}.")
    draft = Draft(adata, key)
    for line, *cells in table[COLUMNS].itertuples():
        action, domain, value = ("" if pd.isna(cell) else str(cell).strip() for cell in cells)
        try:
            match action.lower():
                case "rename":
                    draft.rename({domain: value})
                case "merge":
                    draft.merge(domain, value)
                case "split":
                    draft.split(domain, value)
                case "colour" | "color":
                    draft.colour(domain, value)
                case _:
                    raise InputError(
                        f"The action is rename, merge or split (or colour), not {action!r}."
                    )
        except InputError as error:
            where = f"Edit {line}" if table is edits else f"{edits}, line {line}"
            raise InputError(f"{where}: {error}") from error
    draft.save()
