"""From the counts of one or more sections to principal components, a block of spots at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parcella.core.arrays import Floats, Ints, Sparse, blocks, sample_rows
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.shards import Shards
from parcella.core.sparse_rows import row_totals, scale_rows
from parcella.core.threads import threaded
from parcella.features import selection
from parcella.features.normalisation import usual_total
from parcella.features.reduction import principal_axes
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
# Of the genes that count as spatial, this share may be so by chance. Chosen for a chance pattern,
# such genes would draw domains in the shallowest part of a section.
FALSE_GENE_RATE = 0.15
FEWEST_GENES = 200


@dataclass(frozen=True)
class Subsample:
    """A whole frame or compact pieces of it, and the graph among those spots."""

    rows: Ints
    graph: Sparse


@dataclass(frozen=True)
class Basis:
    """The chosen genes, and their loadings on each component."""

    genes: Ints
    loadings: Floats


@dataclass(frozen=True)
class _Summary:
    scaling: Scaling
    detected: Ints
    spatial: Floats
    score: Floats
    spots: Expression


@dataclass(frozen=True)
class Reduced:
    """`depths` are the spots' total counts, and `patterned` says if any gene is spatial."""

    components: Shards[Floats]
    depths: Shards[Floats] | None
    basis: Basis | None
    patterned: bool


def extract(
    counts: Shards[Matrix],
    samples: Shards[Subsample],
    settings: Features,
    basis: Basis | None = None,
    *,
    together: bool = False,
) -> Reduced:
    """Genes are standardised within each frame, or `together`. A basis is fitted unless given."""
    sizes = np.array(samples.map(lambda sample: len(sample.rows)).gather())
    shared = fit_scaling(counts.map(_moments, samples, settings).total()) if together else None
    summaries = counts.map(_summarise, samples, settings, shared, AXIS_SPOTS / sizes.sum()).gather()
    weights = np.sqrt(sizes / sizes.sum())  # Stouffer's: the pooled score is again standard normal
    if basis is None:
        genes = _choose(weights @ [summary.score for summary in summaries], summaries, settings)
        spots = [summary.spots.genes(genes).dense() for summary in summaries]
        stacked = spots[0] if len(spots) == 1 else np.vstack(spots)
        basis = Basis(genes, principal_axes(stacked, settings.n_components))
    scalings = counts.holding([summary.scaling for summary in summaries])
    both = counts.map(_project, scalings, basis, settings)
    patterned = selection.beyond_chance(weights @ [summary.spatial for summary in summaries])
    return Reduced(both.map(lambda x: x[:, 1:]), both.map(lambda x: x[:, 0]), basis, patterned)


def _project(counts: Matrix, scaling: Scaling, basis: Basis, settings: Features) -> Floats:
    """Each spot's depth, and then its components."""
    chosen = Scaling(scaling.centre[basis.genes], scaling.inverse_sd[basis.genes])
    every_gene = len(basis.genes) == counts.n_genes

    def project(block: Sparse) -> Floats:
        values, baseline = transform(block, settings)
        values = values if every_gene else values[:, basis.genes]
        components = standardise(values, baseline, chosen, settings.clip).project(basis.loadings)
        return np.column_stack([row_totals(block), components]).astype(np.float32, copy=False)

    return counts.by_spot(project)


def _moments(counts: Matrix, sample: Subsample, settings: Features) -> Floats:
    return moments(*transform(counts[sample.rows].read(), settings))


def _summarise(
    counts: Matrix, sample: Subsample, settings: Features, scaling: Scaling | None, share: float
) -> _Summary:
    seen = counts[sample.rows].read()
    values, baseline = transform(seen, settings)
    scaling = scaling or fit_scaling(moments(values, baseline))
    expression = standardise(values, baseline, scaling, settings.clip)
    detected = np.bincount(seen.indices, minlength=seen.shape[1])
    spatial = _autocorrelation(expression, sample.graph)
    score = spatial if settings.selection == "spatial" else selection.standardised_variance(seen)
    if share < 1:
        kept = sample_rows(len(baseline), int(share * len(baseline)) + 1, np.random.default_rng(0))
        expression = Expression(expression.values[kept], baseline[kept], expression.centre)
    return _Summary(scaling, detected, spatial, score, expression)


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


def _choose(scores: Floats, summaries: Sequence[_Summary], settings: Features) -> Ints:
    varying = np.any([summary.scaling.inverse_sd > 0 for summary in summaries], axis=0)
    if not varying.any():
        raise InputError("No gene varies between spots once their depth is allowed for.")
    detected = np.sum([summary.detected for summary in summaries], axis=0)
    usable = np.flatnonzero(varying & (detected >= settings.min_spots))
    usable = usable if len(usable) > 1 else np.flatnonzero(varying)  # too few spots to ask that
    number = settings.n_genes
    if settings.selection == "spatial":
        spatial = selection.discoveries(scores[usable], FALSE_GENE_RATE)
        number = min(number, max(spatial, FEWEST_GENES))
    return np.sort(usable[np.argsort(-scores[usable], kind="stable")[:number]])
