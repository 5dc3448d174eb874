"""What the user has done to a result: the guide, the mask and the curation of a run."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.stored import Stored
from parcella.biology.drafts import COLUMNS
from parcella.core.arrays import Ints

Edit = tuple[str, str, str]


@dataclass(frozen=True, eq=False)
class Marks:
    """All that the domains must be found again for. Spots are known by their rows."""

    #: A name for each guided row.
    strokes: pd.Series
    #: The columns `domain` and `gene`, where the run was guided by marker genes.
    markers: pd.DataFrame
    masked: Ints
    #: With a guide. Without one, the run's own option holds.
    n_domains: int

    @classmethod
    def of(cls, stored: Stored) -> Marks:
        obs, record = stored.adata.obs, stored.record
        rows = np.flatnonzero(stored.is_guided)
        names = obs[stored.keys.guide].iloc[rows].to_numpy(object) if len(rows) else []
        listed = [] if record.guide is None else record.guide[["domain", "markers"]].to_numpy()
        pairs = [(name, gene) for name, genes in listed for gene in genes.split(", ") if gene]
        return cls(
            pd.Series(names, rows, object),
            pd.DataFrame(pairs, columns=["domain", "gene"]),
            masked_rows(stored),
            int(record.params.n_domains or len(stored.labels.categories)),
        )

    @property
    def names(self) -> list[str]:
        return sorted({*self.strokes, *self.markers["domain"]})

    def guides(self, spots: pd.Index) -> dict[str, pd.DataFrame]:
        """The tables to give as a guide, by what they are of."""
        strokes = pd.DataFrame({"spot": spots[self.strokes.index], "label": self.strokes.array})
        tables = {"markers": self.markers, "guide": strokes}
        return {name: table for name, table in tables.items() if len(table)}


@dataclass(frozen=True)
class Work:
    marks: Marks
    #: Of the domains that are found with those marks.
    edits: tuple[Edit, ...] = ()

    @classmethod
    def of(cls, stored: Stored) -> Work:
        edits = [] if stored.record.edits is None else stored.record.edits[COLUMNS].to_numpy(str)
        return cls(Marks.of(stored), tuple((str(a), str(b), str(c)) for a, b, c in edits))


class Origin(Protocol):
    """The run that made a result."""

    @property
    def refusal(self) -> str:
        """Why the result can only be looked at; empty if it can be edited."""

    @property
    def groupings(self) -> list[str]:
        """The columns of obs that it was asked to give shares by."""

    def find(self, adata: AnnData, marks: Marks) -> None:
        """Find the domains again, in place."""

    def save(self, adata: AnnData, work: Work, *, marked: bool, renamed: dict[str, str]) -> str:
        """Replace the outputs, and return the command that repeats them.

        `marked` says whether the marks have changed, and `renamed` what the saved domains are
        called now.
        """


def edit_table(edits: tuple[Edit, ...]) -> pd.DataFrame:
    return pd.DataFrame(list(edits), columns=COLUMNS)


def masked_rows(stored: Stored) -> Ints:
    mask = stored.params.mask
    return np.flatnonzero(~inputs.column(stored.adata, mask).to_numpy(bool) if mask else [])
