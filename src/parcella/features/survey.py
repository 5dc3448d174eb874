"""What a subsample of each frame says about the genes, before any is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parcella.core.arrays import Floats, Ints, Mask, Sparse, blocks, sample_rows, weighted_means
from parcella.core.matrix import Matrix
from parcella.core.shards import Shards
from parcella.core.sparse_rows import row_totals, scale_rows
from parcella.core.threads import threaded
from parcella.features import selection
from parcella.features.normalisation import usual_total
from parcella.features.settings import Features
from parcella.features.standardise import (
    Expression,
    Scaling,
    fit_scaling,
    moments,
    standardise,
    transform,
)

DENSE_VALUES = 1 << 20
AXIS_SPOTS = 30_000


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
    #: The transformed counts of the spots that the components are fitted to.
    values: Sparse
    baseline: Floats


@dataclass(frozen=True)
class _Summary:
    parts: list[SampledBatch]
    detected: Ints
    totals: Floats
    spatial: Floats
    score: Floats
    depth: float
    n_edges: int


@dataclass(frozen=True)
class Survey:
    """Genes are standardised over all frames together, so that no frame's make-up matters."""

    scaling: Scaling
    #: Each gene's share of all counts, and the number of spots in which it is seen.
    shares: Floats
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
            / np.sqrt(max(self.n_edges.sum(), 1))
        )


def survey_genes(
    counts: Shards[Matrix], samples: Shards[Subsample], batches: Ints, settings: Features
) -> Survey:
    sizes = np.array(samples.map(lambda sample: len(sample.rows)).gather())
    scaling = fit_scaling(counts.map(_moments, samples, settings).total())
    summaries = counts.map(
        _summarise, samples, counts.split(batches), settings, scaling, AXIS_SPOTS / sizes.sum()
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
    totals = np.sum([summary.totals for summary in summaries], axis=0)
    return Survey(
        scaling=scaling,
        shares=(totals / max(totals.sum(), 1e-30)).astype(np.float32),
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


def _moments(counts: Matrix, sample: Subsample, settings: Features) -> Floats:
    return moments(*transform(counts[sample.rows].read(), settings))


def _summarise(
    counts: Matrix,
    sample: Subsample,
    batches: Ints,
    settings: Features,
    scaling: Scaling,
    share: float,
) -> _Summary:
    seen, batches = counts[sample.rows].read(), batches[sample.rows]
    values, baseline = transform(seen, settings)
    expression = standardise(values, baseline, scaling, settings.clip)
    parts = []
    for batch in np.unique(batches):
        rows = np.flatnonzero(batches == batch)
        rows = rows[sample_rows(len(rows), int(share * len(rows)) + 1, np.random.default_rng(0))]
        kept = values if len(rows) == len(batches) else values[rows]
        parts.append(
            SampledBatch(int(batch), *expression.mean(batches == batch), kept, baseline[rows])
        )
    spatial = _autocorrelation(expression, sample.graph)
    return _Summary(
        parts=parts,
        detected=np.bincount(seen.indices, minlength=seen.shape[1]).astype(np.int32),
        totals=np.ones(len(batches), np.float32) @ seen,
        spatial=spatial,
        score=spatial if settings.selection == "spatial" else selection.standardised_variance(seen),
        depth=usual_total(row_totals(seen)),
        n_edges=sample.graph.nnz // 2,
    )


def _autocorrelation(expression: Expression, graph: Sparse) -> Floats:
    """Shallow spots are weighted down to the noise of the others, as the score assumes."""
    values, baseline = expression.values, expression.baseline
    weights = np.minimum(baseline / usual_total(baseline), 1)
    by_gene = Expression(scale_rows(values, weights).tocsc(), baseline * weights, expression.centre)
    edges, (n_spots, n_genes) = selection.edges_once(graph), values.shape
    scores = threaded(
        lambda genes: selection.autocorrelation(by_gene.genes(genes).dense(), edges),
        blocks(n_genes, max(1, DENSE_VALUES // n_spots)),
    )
    return np.concatenate(scores)
