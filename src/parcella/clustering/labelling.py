"""From an embedding to named domains with a confidence."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parcella.clustering.confidence import confidence
from parcella.clustering.consensus import consensus
from parcella.clustering.ensemble import Ensemble, Scales
from parcella.clustering.niches import is_domain, missed_niche, with_niche
from parcella.clustering.number import price_of, weigh_numbers
from parcella.clustering.partitioners import partition
from parcella.clustering.refinement import refine_borders
from parcella.clustering.vote import vote
from parcella.core.arrays import CODE, Floats, Ints, sample_rows
from parcella.core.progress import step, track
from parcella.core.shards import Shards
from parcella.core.tissue import Frame, Tissue, features_of
from parcella.features.reduction import centred_together, pooled_components
from parcella.methods.base import EMBEDDING_WIDTH, Method

SAMPLED_SPOTS = 100_000


@dataclass(frozen=True)
class Labelling:
    """Codes from 0, the largest domain first, and each spot's confidence."""

    labels: Ints
    confidence: Floats


def label(
    embedding: Shards[Floats], tissue: Tissue, numbers: Sequence[int], method: Method, seed: int
) -> tuple[dict[int, Labelling], pd.DataFrame | None]:
    """A level for each number, nested in the first, which is as it would be alone.

    Without numbers there is the best, with its evidence, and a coarser and a finer level.
    """
    with step("Smoothing"):
        clustering = _Clustering(at_scales(embedding, tissue.frames, method), tissue, method, seed)
    evidence = None
    if not tissue.patterned:
        logging.getLogger("parcella").warning(
            "Nothing measured is more alike between neighbours than chance explains, so %s.",
            "the domains are not supported by the data" if numbers else "there is one domain",
        )
        numbers = numbers or [1]
    elif not numbers:
        chosen, evidence = clustering.best_number()
        numbers = [k for k in (chosen, -(-chosen // 2), 2 * chosen) if 1 < k <= embedding.n_spots]
    main, *others = numbers
    levels = {main: clustering.domains(main)}
    for k in track(sorted(others, key=lambda k: abs(k - main)), "Levels"):
        nearest = min(levels, key=lambda done: abs(done - k))
        levels[k] = by_size(consensus(clustering.ensemble(k), clustering.scales, levels[nearest]))
    labellings = {}
    for k in numbers:
        sure = confidence(clustering.ensemble(k), clustering.scales, tissue, levels[k])
        labellings[k] = Labelling(levels[k], sure * (tissue.patterned or k == 1))
    return labellings, evidence


class _Clustering:
    """Remembers the ensemble and the domains of each number, which choosing one has computed."""

    def __init__(self, scales: Scales, tissue: Tissue, method: Method, seed: int) -> None:
        self.scales, self._frames, self._method, self._seed = scales, tissue.frames, method, seed
        self._rows = sample_rows(self._frames.n_spots, SAMPLED_SPOTS, np.random.default_rng(seed))
        self._sample = [scale.take(self._rows) for scale in scales]
        self._ensembles: dict[int, Ensemble] = {}
        self._domains: dict[int, Ints] = {}

    def ensemble(self, k: int) -> Ensemble:
        if k not in self._ensembles:
            self._ensembles[k] = Ensemble.fit(self._sample, self._frames.n_spots, k, self._seed)
        return self._ensembles[k]

    def best_number(self) -> tuple[int, pd.DataFrame]:
        """The best score's, or one more if that goes to a niche which smoothing had hidden."""
        frames, price = self._frames, price_of(self._frames)
        features = features_of(frames).take(self._rows)
        evidence, self._ensembles = weigh_numbers(
            self._sample, features, frames.codes[self._rows], frames.n_spots, price, self._seed
        )
        k = int(evidence["n_domains"][evidence["score"].idxmax()])
        if self._method.refinement == "evidence" and k < frames.n_spots:
            niche = missed_niche(self.domains(k), frames, price * np.log1p(1 / (k + 1)))
            k += niche is not None and is_domain(niche, self.domains(k + 1))
        return k, evidence

    @step("Clustering")
    def domains(self, k: int) -> Ints:
        if k in self._domains:
            return self._domains[k]
        method, frames = self._method, self._frames
        if method.clusterer == "consensus":
            labels = consensus(self.ensemble(k), self.scales)
        else:
            labels = by_size(partition(self.scales[0], k, method.clusterer, self._seed))
        if method.refinement == "vote":
            labels = vote(labels, frames, method.voters)
        elif method.refinement == "evidence":
            labels = with_niche(refine_borders(labels, frames), frames)
        return self._domains.setdefault(k, by_size(labels))


class _Halved:
    """Rows that are kept in half precision, and given out in single."""

    def __init__(self, values: Floats) -> None:
        self._values = values.astype(np.float16)

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return self._values[rows].astype(np.float32)


def at_scales(embedding: Shards[Floats], frames: Shards[Frame], method: Method) -> Scales:
    """The centred embedding, and its coarser versions: of many spots, in half precision."""
    latest = centred_together(embedding)
    scales: list[Shards] = [latest]
    for fraction in method.coarser_scales:
        latest = frames.map(lambda frame, x, f: frame.diffusion.smooth(x, f), latest, fraction)
        latest = pooled_components(latest, EMBEDDING_WIDTH, damping=0)
        is_large = latest.n_spots > SAMPLED_SPOTS
        scales.append(latest.map(_Halved) if is_large else latest)
    return scales


def by_size(labels: Ints) -> Ints:
    """Codes without gaps from the largest domain down, so that names do not depend on a start."""
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable")).astype(CODE)[labels]
