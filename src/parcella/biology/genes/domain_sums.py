"""The pass over the counts, for spots with domains. The tests of a remembered result share one."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from parcella.adapters.stored_levels import all_levels
from parcella.biology.genes import tally
from parcella.biology.genes.gene_pass import GenePass, GeneSums
from parcella.biology.genes.ranks import Distributions, RankSums
from parcella.biology.labelled import Labelled
from parcella.biology.remembered import begin, is_remembered, remembered
from parcella.core.arrays import CODE, Floats, Ints


@dataclass(frozen=True)
class DomainSums:
    """The sums are by `labels`, which part the spots wherever one of several labellings does."""

    sums: GeneSums
    labels: Ints
    #: A spot with each label.
    examples: Ints

    def covers(self, codes: Ints) -> bool:
        return np.array_equal(codes[self.examples][self.labels], codes)

    def rank_sums(self, codes: Ints, groupings: Sequence[Ints]) -> list[RankSums]:
        """A grouping gives each of the spots' `codes` its group, or -1 to leave those spots out."""
        return self._distributions.rank_sums([own[codes[self.examples]] for own in groupings])

    def group_sums(self, codes: Ints, n_groups: int) -> Floats:
        return (codes[self.examples] == np.arange(n_groups)[:, None]) @ self._distributions.sums

    @property
    def _distributions(self) -> Distributions:
        assert self.sums.distributions is not None
        return self.sums.distributions


def domain_sums(
    spots: Labelled,
    labellings: Sequence[Ints],
    groupings: Sequence[Ints] = (),
    comparisons: Sequence[tuple[int, int]] = (),
    *,
    spatial: bool = False,
) -> DomainSums:
    """Several sections each give their verdict on the `comparisons` of the first labelling."""
    labels = np.zeros(len(spots.labels), np.intp)
    for codes in labellings:
        labels = pd.factorize(labels * (int(codes.max()) + 2) + codes)[0]
    examples = np.empty(labels.max() + 1, np.intp)
    examples[labels] = np.arange(len(labels))
    is_exact = spots.select(spots.measures.n_values).sum(dtype=float) <= tally.EXACT_VALUES
    highest = None if is_exact else float(np.log1p(spots.usual_depth))
    work = replace(
        spatial_pass(spots)
        if spatial
        else GenePass(spots.values, spots.sections.codes, spots.panels),
        labels=labels.astype(CODE),
        coding=tally.Coding(len(spots.genes), len(examples), highest),
        groupings=[own[labellings[0][examples]] for own in groupings],
        comparisons=comparisons if len(spots.sections.categories) > 1 else (),
    )
    return DomainSums(work.run(), labels.astype(CODE), examples)


def spatial_pass(spots: Labelled) -> GenePass:
    return GenePass.spatial(spots.values, spots.coordinates, spots.sections.codes, spots.panels)


def shared_sums(spots: Labelled) -> DomainSums | None:
    """Of a remembered result: for all levels, Moran's I, and each domain against the rest."""
    if not is_remembered(spots.stored):
        return None
    return remembered(spots.stored, ("sums", spots.layer), lambda: _for_all_tests(spots)())


def begin_shared_sums(spots: Labelled, aside: Executor) -> None:
    """The pass only does arithmetic, so it can run while this thread writes files."""
    begin(spots.stored, ("sums", spots.layer), _for_all_tests(spots), aside)


def _for_all_tests(spots: Labelled) -> Callable[[], DomainSums]:
    levels = [spots.select(level.codes) for level in all_levels(spots.stored).values()]
    every = np.arange(len(spots.names))
    comparisons = [(0, code) for code in range(len(every))]
    _ = spots.values, spots.sections, spots.coordinates  # all that is read from the AnnData
    return partial(domain_sums, spots, [spots.labels, *levels], [every], comparisons, spatial=True)
