"""The domains of each section or patient, in the words and order of the figure and the report."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from parcella import biology
from parcella.adapters.stored import Stored

MOST_NAMED_GROUPS = 60


@dataclass(frozen=True)
class Sharing:
    #: Groups × domains. Too many groups to name are ordered so that similar ones lie together.
    shares: pd.DataFrame
    #: The table of `biology.prevalence`, indexed by domain.
    prevalence: pd.DataFrame

    @classmethod
    def of(cls, stored: Stored, by: str | None) -> Sharing:
        shares = biology.shares(stored.adata, by, key=stored.key)
        if len(shares) > MOST_NAMED_GROUPS:
            values = shares.to_numpy()
            shares = shares.iloc[np.lexsort((-values.max(axis=1), values.argmax(axis=1)))]
        prevalence = biology.prevalence(stored.adata, by, key=stored.key)
        return cls(shares, prevalence.set_index("domain"))

    @property
    def by(self) -> str:
        return str(self.shares.index.name)

    @property
    def named(self) -> bool:
        return len(self.shares) <= MOST_NAMED_GROUPS

    @cached_property
    def private(self) -> dict[str, str]:
        """The one group that has each private domain."""
        return self.prevalence.query("status == 'private'")["present_in"].to_dict()

    def verdict(self, domain: str) -> str:
        row = self.prevalence.loc[domain]
        if row["status"] == "private":
            return f"private to “{row['present_in']}”"
        return f"shared by {row['n_present']:,} of {row['n_groups']:,}"
