"""Pairs of ligand and receptor, from a table, a file or LIANA, and their genes in the tissue."""

import re
from dataclasses import dataclass
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from parcella.biology.labelled import Labelled
from parcella.core.arrays import Ints
from parcella.core.errors import InputError
from parcella.io.tables.headed import read_columns
from parcella.io.tables.text import key

type PairSource = pd.DataFrame | str | PathLike[str]

RESOURCES = {"human": "consensus", "mouse": "mouseconsensus"}
#: A column is named by one of its side's words and one of the endings, which are tried in order.
SIDES = {"ligand": ("ligand", "source"), "receptor": ("receptor", "target")}
ENDINGS = ("complex", "genesymbol", "symbol", "approvedsymbol", "genesymbols", "gene", "")
BETWEEN_SUBUNITS = r"\s*[_+&,|]\s*"


@dataclass(frozen=True)
class Pairs:
    """The pairs whose genes were all measured. A partner is one gene, or a complex of several."""

    table: pd.DataFrame  # ligand and receptor, as the source spells them
    partners: list[Ints]  # the columns of each one's subunits
    ligands: Ints  # each pair's, among the partners
    receptors: Ints
    n_given: int

    @classmethod
    def among(cls, source: PairSource, spots: Labelled) -> Pairs:
        """Letter case is ignored, so human pairs serve for a mouse's genes of the same name."""
        given, genes, usable = load_pairs(source), spots.genes, spots.panels.genes.any(axis=0)
        columns = {str(genes[i]).upper(): int(i) for i in np.flatnonzero(usable)[::-1]}
        partners: dict[tuple[int, ...], int] = {}

        def place(name: str) -> tuple[int, ...] | None:
            name = name.upper().removeprefix("COMPLEX:")
            subunits = [name] if name in columns else re.split(BETWEEN_SUBUNITS, name)
            known = all(each in columns for each in subunits)
            return tuple(sorted({columns[each] for each in subunits})) if known else None

        if (found := given.map(place).dropna().drop_duplicates()).empty:
            raise InputError(
                f"No pair has all its genes in the data: the pairs name "
                f"{list(given['ligand'].unique()[:3])}, the data {list(genes[:3])}."
            )
        ligands, receptors = (
            np.array([partners.setdefault(each, len(partners)) for each in found[side]])
            for side in SIDES
        )
        table = given.loc[found.index].reset_index(drop=True)
        return cls(table, list(map(np.array, partners)), ligands, receptors, len(given))


def load_pairs(source: PairSource) -> pd.DataFrame:
    """The columns `ligand` and `receptor`, as text, without blanks or repeats."""
    if isinstance(source, pd.DataFrame):
        table = source
    elif not isinstance(source, str | PathLike):
        raise InputError(f"The pairs are a table, a file or an organism, not {source!r:.40}.")
    elif Path(source).is_file():
        read = read_columns(Path(source), _has_sides, "the columns ligand and receptor")
        table = pd.DataFrame({name: read.text(name).to_pylist() for name in read.columns})
    elif str(source).lower() in RESOURCES:
        table = _consensus(str(source).lower())
    else:
        raise InputError(
            f"{str(source)!r} is neither a file of pairs nor one of {list(RESOURCES)}."
        )
    spelled = {key(str(name)): name for name in reversed(table.columns)}
    if not _has_sides(set(spelled)):
        raise InputError(f"The pairs need the columns ligand and receptor, not {list(table)}.")
    sides = table[[spelled[_column(side, set(spelled))] for side in SIDES]].dropna().astype(str)
    sides = sides.set_axis(list(SIDES), axis=1).map(str.strip)
    return sides[(sides != "").all(axis=1)].drop_duplicates().reset_index(drop=True)


def _column(side: str, keys: set[str]) -> str:
    names = (word + ending for word in SIDES[side] for ending in ENDINGS)
    return next((name for name in names if name in keys), "")


def _has_sides(keys: set[str]) -> bool:
    return all(_column(side, keys) for side in SIDES)


def _consensus(organism: str) -> pd.DataFrame:
    if find_spec("liana") is None:
        raise InputError(
            f"The pairs of {organism!r} come from LIANA: `pip install parcella[signals]`, or give "
            "a file of pairs."
        )
    import liana

    return liana.resource.select_resource(RESOURCES[organism])
