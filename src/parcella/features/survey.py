"""What a subsample of each frame says about the genes, before any is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parcella.core.arrays import Floats, Ints, Mask, Sparse, blocks, sample_rows, weighted_means
from parcella.core.matrix import Matrix
from parcella.core.shards import Shards
from parcella.core.sparse_rows import row_totals
from parcella.core.threads import threaded
from parcella.features import selection
from parcella.features.gene_patterns import gene_patterns
from parcella.features.normalisation import usual_total
from parcella.features.settings import Features
from parcella.features.standardise import (
    Scaling,
    baseline_at,
    fit_scaling,
    moments,
    transform,
)

BLOCK_VALUES = 1 << 19
AXIS_SPOTS = 30_000
HELD_SPOTS = 2 * AXIS_SPOTS


@dataclass(frozen=True)
class Subsample:
    """A whole frame or compact pieces of it, and the graph among those spots."""

    rows: Ints
    graph: Sparse


@dataclass(frozen=True)
class SampledBatch:
    """The subsampled spots of one batch in one frame."""

    batch: int
    #: Of each standardised gene, and the weight of that mean.
    mean: Floats
    weight: float
    #: Of the spots that the components are fitted to.
    counts: Sparse


@dataclass(frozen=True)
class _Summary:
    parts: list[SampledBatch]
    detected: Ints
    spatial: Floats
    score: Floats
    depth: float
    n_edges: int


@dataclass(frozen=True)
class Survey:
    """Genes are standardised over all frames together, so that no frame's make-up matters."""

    scaling: Scaling
    #: The number of spots in which each gene is seen.
    detected: Ints
    #: Each gene's autocorrelation within the frames, and the score that genes are chosen by.
    within: Floats
    score: Floats
    parts: Sequence[SampledBatch]
    frame_of_part: Ints
    #: (batches, genes): each batch's mean less that of all, and the weight of that mean.
    differences: Floats
    weights: Floats
    #: For each frame: its median depth, whether it has a pattern, its edges and its spots.
    depths: Floats
    patterned: Mask
    n_edges: Ints
    sizes: Ints

    def between(self, removed: Floats) -> Floats:
        """What the frames' means, less what is `removed` from each batch, add to `within`.

        Neighbours also agree in whatever sets their frame apart: so a gene that is high in some
        cores and flat within each has a pattern.
        """
        weights = np.array([part.weight for part in self.parts])
        left = np.array([part.mean - removed[part.batch] for part in self.parts])
        means, weights = weighted_means(left, weights, self.frame_of_part, len(self.n_edges))
        means -= (weights / weights.sum()).astype(np.float32) @ means
        return (
            (self.n_edges * weights / self.sizes)
            @ np.square(means)
            / np.sqrt(max(int(self.n_edges.sum()), 1))
        )


def subsampled(counts: Shards[Matrix], samples: Shards[Subsample]) -> Shards[Matrix]:
    """Several steps read these counts, so they are held in memory unless they are many."""
    sampled = counts.map(lambda own, sample: own[sample.rows], samples)
    n_spots = np.minimum(counts.sizes, AXIS_SPOTS).sum()
    return sampled.map(Matrix.held) if n_spots <= HELD_SPOTS else sampled


def survey_genes(
    sampled: Shards[Matrix], samples: Shards[Subsample], batches: Ints, settings: Features
) -> Survey:
    sizes = np.array(samples.map(lambda sample: len(sample.rows)).gather())
    scaling = fit_scaling(sampled.map(_moments, settings).total())
    summaries = sampled.map(
        _summarise, samples, sampled.split(batches), settings, scaling, AXIS_SPOTS / sizes.sum()
    ).gather()
    parts = [part for summary in summaries for part in summary.parts]
    means, weights = weighted_means(
        np.array([part.mean for part in parts]),
        np.array([part.weight for part in parts]),
        np.array([part.batch for part in parts]),
        int(batches.max()) + 1,
    )
    means -= (weights / weights.sum()).astype(np.float32) @ means
    stouffer = np.sqrt(sizes / sizes.sum())  # the pooled score is again standard normal
    return Survey(
        scaling=scaling,
        detected=np.sum([summary.detected for summary in summaries], axis=0),
        within=stouffer @ [summary.spatial for summary in summaries],
        score=stouffer @ [summary.score for summary in summaries],
        parts=parts,
        frame_of_part=np.repeat(range(len(sizes)), [len(summary.parts) for summary in summaries]),
        differences=means * (weights > 0)[:, None],
        weights=weights,
        depths=np.array([summary.depth for summary in summaries]),
        patterned=np.array([selection.beyond_chance(summary.spatial) for summary in summaries]),
        n_edges=np.array([summary.n_edges for summary in summaries]),
        sizes=sizes,
    )


def _moments(counts: Matrix, settings: Features) -> Floats:
    """In blocks of a fixed size, so that the sums round alike from disk and from memory."""
    seen = counts.read()
    parts = blocks(seen.shape[0], BLOCK_VALUES * seen.shape[0] // (seen.nnz + 1) + 1)
    return np.sum(threaded(lambda rows: moments(*transform(seen[rows], settings)), parts), axis=0)


def _summarise(
    counts: Matrix,
    sample: Subsample,
    batches: Ints,
    settings: Features,
    scaling: Scaling,
    share: float,
) -> _Summary:
    seen, (present, own) = counts.read(), np.unique(batches[sample.rows], return_inverse=True)
    baseline = baseline_at(depths := row_totals(seen), settings)
    found, parts = gene_patterns(seen, baseline, own, sample.graph, scaling, settings), []
    for code, batch in enumerate(present):
        rows = np.flatnonzero(own == code)
        weight = max(float(baseline[rows] @ baseline[rows]), 1e-30)
        rows = rows[sample_rows(len(rows), int(share * len(rows)) + 1, np.random.default_rng(0))]
        kept = seen if len(rows) == len(own) else seen[rows]
        parts.append(SampledBatch(int(batch), found.sums[code] / np.float32(weight), weight, kept))
    spatial = found.autocorrelation
    return _Summary(
        parts=parts,
        detected=found.detected,
        spatial=spatial,
        score=spatial if settings.selection == "spatial" else selection.standardised_variance(seen),
        depth=usual_total(depths),
        n_edges=sample.graph.nnz // 2,
    )
