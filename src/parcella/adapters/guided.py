"""A guide that has been read, and the storing of the domains that follow it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np
import pandas as pd

from parcella.adapters.guide_outcome import findings, name_table, suggestion_table
from parcella.adapters.results import Results
from parcella.adapters.schema import Record
from parcella.clustering.guidance.following import follow
from parcella.clustering.guidance.marker_seeds import marker_seeds
from parcella.clustering.guidance.spot_profiles import SpotProfiles
from parcella.core.arrays import CODE, Floats, Ints
from parcella.core.errors import InputError
from parcella.core.progress import step
from parcella.core.tissue import Tissue
from parcella.methods import Embedding

log = logging.getLogger("parcella")


@dataclass(frozen=True)
class Guide:
    """Arrays have a row for each spot of the study, and codes are places in `names`."""

    names: list[str]
    #: -1 where a spot is not guided.
    labels: Ints
    #: (spots, names): how strongly the marker genes are expressed, if there are any.
    marker_scores: Floats | None
    #: A code for each marker gene.
    markers: pd.Series
    #: A sentence on each thing that was amiss.
    notes: Sequence[str]

    def write(
        self,
        results: Results,
        tissue: Tissue,
        embedding: Embedding,
        numbers: Sequence[int],
        record: Record,
    ) -> None:
        """Label all spots, with the number of domains given or one that is chosen, and store it."""
        intake, keys, frames = results.intake, results.keys, tissue.frames
        with step("Following the guide"):
            guide, seeds = self._seeded(tissue)
            given, n_named, n_domains = guide.labels, len(guide.names), guide._number(numbers)
            profiles = SpotProfiles.of(embedding.values, frames)
            outcome = follow(profiles, seeds, given >= 0, n_domains, record.params.random_state)
        unused = (name for name in map(str, count(1)) if name not in guide.names)
        further = list(islice(unused, int(outcome.labelling.labels.max()) + 1 - n_named))
        names, found = (
            guide.names + further,
            findings(outcome, given, further, intake, frames.codes),
        )
        record = replace(
            record,
            params=replace(record.params, clusterer=None, refine=None),
            inferred=[*record.inferred, *guide.notes, *found],
            guide=name_table(outcome, given, guide.names, guide.markers),
            suggestions=suggestion_table(outcome, names, intake),
        )
        columns = {keys.guide: given, keys.contradicted: outcome.contradicted}
        labellings = {len(names): outcome.labelling}
        replace(results, names=names).write(tissue, embedding, labellings, record, columns)

    def _seeded(self, tissue: Tissue) -> tuple[Guide, Ints]:
        """The guide without the names that no spot bears, and the spots that stand for each."""
        seeds = self.labels
        if self.marker_scores is not None:
            seeds = np.where(seeds >= 0, seeds, marker_seeds(self.marker_scores, tissue.frames))
        if seeds.max() < 0:
            raise InputError("The guide's marker genes show no pattern in this tissue.")
        present = np.bincount(seeds + 1, minlength=len(self.names) + 1)[1:] > 0
        if present.all():
            return self, seeds
        names = pd.Index(self.names)
        sentence = (
            f"The guide's {', '.join(map(repr, names[~present]))} has no guided spot, and no "
            "marker genes that stand out anywhere, so it is no domain."
        )
        log.warning("%s", sentence)
        codes = np.append(np.where(present, present.cumsum() - 1, -1), -1).astype(CODE)
        markers = pd.Series(codes[self.markers], self.markers.index)
        kept = Guide(
            list(names[present]), codes[self.labels], None, markers, [*self.notes, sentence]
        )
        return kept, codes[seeds]

    def _number(self, numbers: Sequence[int]) -> int | None:
        if not numbers:
            return None
        (k, *levels), named, unguided = numbers, len(self.names), (self.labels < 0).sum()
        if levels:
            raise InputError("A guide takes one number of domains. Merge or split them afterwards.")
        if k < named:
            raise InputError(f"{k} domains were asked for, but the guide names {named}.")
        if k > named + unguided:
            raise InputError(
                f"{k} domains were asked for, but the guide names {named} and leaves {unguided} "
                "spots for the others."
            )
        return k
