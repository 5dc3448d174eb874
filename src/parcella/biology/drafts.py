"""A labelling under edit. The AnnData changes only when the draft is saved."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.palette import stored_colours
from parcella.adapters.stored import Stored
from parcella.adapters.stored_levels import follow_curation
from parcella.clustering.labelling import by_size
from parcella.clustering.partitioners import partition
from parcella.core.colours import HEXADECIMAL, domain_colours
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.core.shards import Shards
from parcella.features.reduction import column_means

COLUMNS = ["action", "domain", "value"]
MOST_PARTS = 20


class Draft:
    def __init__(self, adata: AnnData, key: str) -> None:
        self.stored = Stored(adata, key)
        self.labels = self.stored.labels
        self.colours = dict(zip(self.labels.categories, stored_colours(self.stored), strict=True))
        self.edits: list[tuple[str, str, str]] = []

    def rename(self, names: Mapping[str, str]) -> None:
        changes = {self._known(old): str(new).strip() for old, new in names.items()}
        self.labels = self.labels.rename_categories(
            _distinct([changes.get(name, name) for name in self.labels.categories])
        )
        self.colours = {changes.get(name, name): colour for name, colour in self.colours.items()}
        self.edits += [("rename", old, new) for old, new in changes.items()]

    def merge(self, domain: str, target: str) -> None:
        domain, target = self._known(domain), self._known(target)
        if domain == target:
            raise InputError(f"Domain {domain!r} cannot be merged with itself.")
        merged = self.labels.set_categories(self.labels.categories.drop(domain))
        merged[self.labels == domain] = target
        self.labels = merged
        self.colours.pop(domain, None)
        self.edits.append(("merge", domain, target))

    def colour(self, domain: str, colour: str) -> None:
        domain = self._known(domain)
        if not HEXADECIMAL.fullmatch(colour):
            raise InputError(f"A colour is written as #2f6fc4, not as {colour!r}.")
        self.colours[domain] = colour
        self.edits.append(("colour", domain, colour))

    @step("Splitting a domain")
    def split(self, domain: str, n_parts: int | str) -> None:
        domain = self._known(domain)
        rows = np.flatnonzero(self.labels == domain)
        n_parts = n_parts.removesuffix(".0") if isinstance(n_parts, str) else n_parts
        most = min(len(rows), MOST_PARTS)
        if not (str(n_parts).isdecimal() and 2 <= int(n_parts) <= most):
            raise InputError(
                f"Domain {domain!r} can be split into 2 to {most} parts, not {n_parts!r}."
            )
        seed = int(self.stored.params.random_state)
        points = self.stored.embedding[rows]
        # k-means parts two merged annotated domains more accurately than the mixtures do.
        parts = by_size(
            partition(Shards.of([points - column_means(points)]), int(n_parts), "kmeans", seed)
        )
        if parts.max() + 1 < int(n_parts):
            raise InputError(f"The spots of domain {domain!r} do not fall into {n_parts} parts.")
        names = list(self.labels.categories)
        place = names.index(domain)
        names[place : place + 1] = [f"{domain}.{i + 1}" for i in range(parts.max() + 1)]
        codes = self.labels.set_categories(_distinct(names)).codes.astype(np.intp)
        codes[rows] = place + parts
        self.labels = pd.Categorical.from_codes(codes, names)
        if domain in self.colours:
            self.colours[names[place]] = self.colours.pop(domain)
        self.edits.append(("split", domain, str(n_parts)))

    def save(self) -> None:
        stored, names = self.stored, self.labels.categories
        kept = {code: self.colours[name] for code, name in enumerate(names) if name in self.colours}
        colours = list(kept.values())
        if len(kept) < len(names):
            sections = stored.sections.codes
            colours = domain_colours(stored.coordinates, self.labels.codes, sections, keep=kept)
        edits = pd.concat([stored.record.edits, pd.DataFrame(self.edits, columns=COLUMNS)])
        stored.adata.obs[stored.key] = self.labels
        stored.adata.uns[stored.keys.colours] = colours
        if len(edits):
            stored.amend(edits=edits.reset_index(drop=True))
        follow_curation(stored)

    def _known(self, domain: str) -> str:
        names = list(self.labels.categories)
        # A table with an empty cell has floats for its numbers.
        domain = str(domain) if str(domain) in names else str(domain).removesuffix(".0")
        if domain not in names:
            raise InputError(f"There is no domain {domain!r}; the domains are {names}.")
        return domain


def _distinct(names: list[str]) -> list[str]:
    if "" in names:
        raise InputError("A domain's name cannot be empty.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two domains would be named {repeated[0]!r}. To join them, merge.")
    return names
