"""A guide that has been read, and the storing of the domains that follow it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np
import pandas as pd

from parcella.adapters.results import Results
from parcella.adapters.schema import ORIGINAL_ID, Record
from parcella.clustering.guidance.following import Guided, follow
from parcella.clustering.guidance.marker_seeds import marker_seeds
from parcella.clustering.guidance.profiles import Profiles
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
        """Label all spots for each number of domains, or for one that is chosen, and store that."""
        with step("Following the guide"):
            guide, seeds = self._seeded(tissue)
            guide._check(numbers)
            profiles, seed = (
                Profiles.of(embedding.values, tissue.frames),
                record.params.random_state,
            )
            wanted: Sequence[int | None] = numbers if numbers else [None]
            main, *_ = outcomes = [
                follow(profiles, seeds, guide.labels >= 0, k, seed) for k in wanted
            ]
        labellings = {int(each.labelling.labels.max()) + 1: each.labelling for each in outcomes}
        unused = (name for name in map(str, count(1)) if name not in guide.names)
        names = [*guide.names, *islice(unused, next(iter(labellings)) - len(guide.names))]
        unlike = _unlike_sections(main, results)
        record = replace(
            record,
            params=replace(record.params, clusterer=None, refine=None),
            inferred=[*record.inferred, *guide.notes, *guide._findings(main, names), *unlike],
            guide=guide._table(main),
            suggestions=_suggestions(main, names, results),
        )
        columns = {results.keys.guide: guide.labels, results.keys.contradicted: main.contradicted}
        replace(results, names=names).write(tissue, embedding, labellings, record, columns)

    def _seeded(self, tissue: Tissue) -> tuple["Guide", Ints]:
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

    def _check(self, numbers: Sequence[int]) -> None:
        named, unguided = len(self.names), (self.labels < 0).sum()
        for k in numbers:
            if k < named:
                raise InputError(f"{k} domains were asked for, but the guide names {named}.")
            if k > named + unguided:
                raise InputError(
                    f"{k} domains were asked for, but the guide names {named} and leaves "
                    f"{unguided} spots for the others."
                )

    def _findings(self, outcome: Guided, names: list[str]) -> list[str]:
        sentences = []
        if further := names[len(self.names) :]:
            sentences.append(
                f"Tissue that the guide does not describe is in domain {', '.join(further)}."
            )
        if n_doubted := (outcome.contradicted >= 0).sum():
            sentences.append(
                f"The data contradict {n_doubted:,} of the {(self.labels >= 0).sum():,} guided "
                "spots. They keep their labels."
            )
        return sentences

    def _table(self, outcome: Guided) -> pd.DataFrame:
        k, labels, markers = len(self.names), self.labels, self.markers
        return pd.DataFrame(
            {
                "domain": self.names,
                "guided": np.bincount(labels[labels >= 0], minlength=k),
                "contradicted": np.bincount(labels[outcome.contradicted >= 0], minlength=k),
                "markers": [
                    ", ".join(markers.index[markers == code].unique()) for code in range(k)
                ],
            }
        )


def _unlike_sections(outcome: Guided, results: Results) -> list[str]:
    study, sections = results.intake.study, results.intake.sections
    firsts = study.rows[np.cumsum([0, *study.points.sizes[:-1]])]
    if not len(names := sections[firsts[outcome.unlike]]):
        return []
    sentence = (
        f"Most of the tissue of {', '.join(names)} is unlike that of the guided sections, so its "
        "labels are less sure. Guide a few spots there too."
    )
    log.warning("%s", sentence)
    return [sentence]


def _suggestions(outcome: Guided, names: list[str], results: Results) -> pd.DataFrame | None:
    intake = results.intake
    if not len(rows := intake.study.rows[outcome.suggestions]):
        return None
    ids = intake.adata.obs.get(ORIGINAL_ID, intake.adata.obs_names.to_series()).iloc[rows]
    columns = {"spot": list(map(str, ids)), "section": list(intake.sections[rows])}
    columns |= dict(zip("xyz", intake.points[rows].T, strict=False))
    columns["domain"] = [names[code] for code in outcome.labelling.labels[outcome.suggestions]]
    columns["rival"] = [names[code] for code in outcome.rivals]
    return pd.DataFrame(columns, index=intake.adata.obs_names[rows].rename(None))
