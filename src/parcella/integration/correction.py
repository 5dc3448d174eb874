"""A study's principal components, once the technical differences between batches are out."""

from dataclasses import dataclass, field, replace

import numpy as np

from parcella.core.arrays import Floats, Ints, sample_rows, weighted_means
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.shards import Shards
from parcella.core.sparse_rows import row_totals
from parcella.core.threads import alone
from parcella.features.extraction import Basis, fit_basis, project
from parcella.features.reduction import principal_axes, principal_components
from parcella.features.selection import beyond_chance
from parcella.features.settings import Features
from parcella.features.standardise import Scaling, baseline_at
from parcella.features.survey import AXIS_SPOTS, Subsample, Survey, survey_genes
from parcella.features.views import has_pattern
from parcella.graphs.operators import side_by_side
from parcella.integration.batch_effects import technical_part, tissue_axes
from parcella.integration.batch_samples import BatchSamples


@dataclass(frozen=True)
class Reduced:
    """`patterned` says if anything is spatial. `traits` are each frame's depth and packing."""

    components: Shards[Floats]
    patterned: bool
    traits: Floats
    #: (batches, 2): the size of the difference removed and of that kept, over the tissue's spread.
    corrections: Floats | None
    # Ready features have none of the following.
    depths: Shards[Floats] | None = None
    basis: Basis | None = None
    survey: Survey | None = field(default=None, repr=False)


def reduce_counts(
    counts: Shards[Matrix],
    sampled: Shards[Matrix],
    samples: Shards[Subsample],
    batches: Ints,
    packings: Floats,
    settings: Features,
) -> Reduced:
    survey, own = survey_genes(sampled, samples, batches, settings), counts.split(batches)
    traits = np.column_stack([survey.depths, packings])
    removed, corrections = np.zeros_like(survey.differences), None
    if len(removed) > 1:
        basis, scalings = fit_basis(survey, survey.differences, settings)[:2]
        basis = replace(basis, loadings=tissue_axes(basis.loadings))
        along = sampled.map(_along_axes, samples, *_by_frame(own, scalings), basis, settings)
        seen = BatchSamples.of(along, samples, batches, traits, survey.patterned)
        levels = survey.scaling[basis.genes].levels
        removed, corrections = _correct(survey.differences, survey.weights, basis, levels, 1, seen)
    basis, scalings, fitted = fit_basis(survey, removed, settings)
    if len(fitted) == counts.n_spots and len(survey.parts) == len(counts.sizes):
        # The axes were fitted to all spots, in their order.
        components = counts.split(alone(np.matmul, fitted, basis.loadings)).placed()
        depths = counts.holding([row_totals(part.counts) for part in survey.parts]).placed()
    else:
        both = counts.map(project, *_by_frame(own, scalings), basis, settings)
        components, depths = both.map(lambda pair: pair[0]), both.map(lambda pair: pair[1])
    patterned = beyond_chance(survey.within + survey.between(removed))
    return Reduced(components, patterned, traits, corrections, depths, basis, survey)


def reduce_ready(
    values: Floats, samples: Shards[Subsample], batches: Ints, packings: Floats, settings: Features
) -> Reduced:
    """A batch effect in features that came ready is taken to be a shift, of any column alike."""
    if (values == values[0]).all():
        raise InputError("The features are the same for every spot.")
    traits, corrections = np.column_stack([np.ones(len(packings)), packings]), None
    values = values.astype(np.float32, copy=False)
    if batches.any():
        means, sizes = weighted_means(values, np.ones(len(values)), batches, batches.max() + 1)
        rows = sample_rows(len(values), AXIS_SPOTS, np.random.default_rng(0))
        within = values[rows] - means[batches[rows]]
        basis = Basis(
            np.arange(values.shape[1]), tissue_axes(principal_axes(within, settings.n_components))
        )
        along = samples.split(values @ basis.loadings - (means @ basis.loadings)[batches])
        varied = np.array(along.map(lambda x, s: has_pattern(x[s.rows], s.graph), samples).gather())
        pairs = along.map(lambda x, s: (x[s.rows], np.ones(len(s.rows), np.float32)), samples)
        seen = BatchSamples.of(pairs, samples, batches, traits, varied)
        levels = np.ones(values.shape[1])
        removed, corrections = _correct(means, sizes, basis, levels, within.var(), seen)
        values = values - removed[batches]
    components = samples.split(principal_components(values, settings.n_components)).placed()
    # Frames that are uniform within may still differ from each other.
    graph = side_by_side(samples.map(lambda sample: sample.graph).gather())
    patterned = has_pattern(components.map(lambda x, s: x[s.rows], samples).joined(), graph)
    return Reduced(components, patterned, traits, corrections)


def _by_frame(batches: Shards[Ints], scalings: Scaling) -> tuple[Shards[Ints], Shards[Scaling]]:
    """Each frame's own batches, numbered from zero, and their scalings."""
    present = [np.flatnonzero(np.bincount(codes)) for codes in batches.parts]
    local = [
        own.searchsorted(codes).astype(codes.dtype)
        for own, codes in zip(present, batches.parts, strict=True)
    ]
    return batches.holding(local), batches.holding([scalings[own] for own in present])


def _along_axes(
    counts: Matrix,
    sample: Subsample,
    batches: Ints,
    scalings: Scaling,
    basis: Basis,
    settings: Features,
) -> tuple[Floats, Floats]:
    components, depths = project(counts, batches[sample.rows], scalings, basis, settings)
    return components, baseline_at(depths, settings)


def _correct(
    differences: Floats,
    weights: Floats,
    basis: Basis,
    levels: Floats,
    noise: float,
    seen: BatchSamples,
) -> tuple[Floats, Floats]:
    """What to remove from each batch, and the sizes of what is removed and kept."""
    removed, columns = np.zeros_like(differences), basis.genes
    if len(own := seen.varied) > 1:
        spots = [seen.spots[batch] for batch in own]
        removed[own] = technical_part(
            differences[own], weights[own], columns, basis.loadings, levels, noise, spots
        )
    kept = (differences - removed)[:, columns]
    kept -= (weights / weights.sum()) @ kept
    by_chance = len(columns) * noise * (1 / np.maximum(weights, 1e-9) - 1 / weights.sum())
    squares = [np.square(removed[:, columns]).sum(axis=1), np.square(kept).sum(axis=1) - by_chance]
    return removed, np.sqrt(np.maximum(np.column_stack(squares), 0) / seen.spread)
