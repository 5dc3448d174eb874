"""One section's counts as features in a model's space, whatever else is in its file."""

from dataclasses import dataclass, replace

import numpy as np

from parcella.core.arrays import Floats, Sparse, sample_rows
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals
from parcella.core.tissue import Frame
from parcella.features.extraction import Basis, project
from parcella.features.normalisation import usual_total
from parcella.features.reduction import column_means, l2_normalise, row_lengths
from parcella.features.settings import Features
from parcella.features.signal import Strength
from parcella.features.standardise import (
    Expression,
    Scaling,
    fit_scaling,
    moments,
    standardise,
    transform,
)
from parcella.graphs.frames import balanced, frame_of
from parcella.graphs.neighbours import tissue_graph
from parcella.graphs.scales import known_steps, own_steps, packing, subsample
from parcella.integration.batch_effects import BatchEffects, tissue_axes
from parcella.model.model_genes import GeneMap
from parcella.model.reference import Reference

MATCHED_SPOTS = 2000
# The spread of the genes' factors: up to 0.35 between sections of a tissue, 0.6 or more otherwise.
USUAL_FACTORS = 0.5
# The model's components hold 0.58 to 0.85 of the pattern of its own tissue, and up to 0.41 of
# that of another patient's tumour.
LEAST_PATTERN = 0.5


@dataclass(frozen=True)
class Placed:
    frame: Frame
    #: Whether the section is of the model's kind, by its genes' levels or by their pattern.
    related: bool


def place(
    counts: Matrix, points: Floats, genes: GeneMap, settings: Features, reference: Reference
) -> Placed:
    """The section with the features that the model's own would have, less its batch effect.

    A model of format 1 has no calibration, so there the section has to be its own measure.
    """
    basis, calibration = genes.basis, genes.basis.calibration
    counts, graph = counts.then(genes, len(basis.genes) + 1), tissue_graph(points)
    sample = subsample(graph, points)
    seen = counts[sample.rows].read()
    values, baseline = transform(seen, settings)
    values = values[:, basis.genes]
    scaling = calibration.scaling if calibration else fit_scaling(moments(values, baseline))
    expression = standardise(values, baseline, scaling, settings.clip)
    prior: Floats = np.eye(basis.loadings.shape[1])
    scalings, alike, steps = scaling[None], False, None
    if calibration:
        scalings, prior, alike = _batch_effect(expression, scaling, basis)
        steps = known_steps(
            calibration.scales, usual_total(row_totals(seen)), packing(points, sample)
        )
    components, depths = project(counts, np.zeros(len(points), np.int8), scalings, basis, settings)
    features, lengths = balanced(components, settings), row_lengths(components)
    strength = calibration.strength if calibration else Strength.fit(lengths, depths, settings)
    steps = own_steps(features, sample) if steps is None else steps
    frame = frame_of(features, depths, points, graph, steps, strength)
    centre = calibration.centre if calibration else column_means(frame.features)
    # The prior is of components per unit of baseline, which balancing has rescaled.
    prior *= np.square(baseline.mean() * row_lengths(features).mean() / lengths.mean().clip(1e-9))
    rows = sample_rows(len(points), MATCHED_SPOTS, np.random.default_rng(0))
    shift = reference.shift(frame.smoothed()[rows] - centre, prior)
    frame = frame.with_features(frame.features - (centre + shift).astype(np.float32))
    return Placed(frame, alike or _has_pattern_of(basis, expression, sample.graph))


def _batch_effect(
    expression: Expression, scaling: Scaling, basis: Basis
) -> tuple[Scaling, Floats, bool]:
    """The section's scaling, the prior of the shift that is left, and whether it is usual."""
    (mean, weight), axes = expression.mean(), tissue_axes(basis.loadings)
    effects = BatchEffects.of(mean[None], np.array([1 / weight]), axes, scaling.levels)
    prior = np.pad(effects.priors[0], (0, basis.loadings.shape[1] - axes.shape[1]))
    scalings = scaling.corrected(mean[None], effects.off_axes * np.float32(effects.shares[0]))
    return scalings, prior, bool(effects.variances[0] < USUAL_FACTORS**2)


def _has_pattern_of(basis: Basis, expression: Expression, graph: Sparse) -> bool:
    """Whether the components hold enough of the covariance between neighbours, of all genes."""
    spots = replace(expression, centre=expression.centre + expression.mean()[0]).dense()
    spots = l2_normalise(spots.T).T  # by the section's own spread, which a batch cannot distort
    around = graph @ spots
    held = np.vdot(spots @ basis.loadings, around @ basis.loadings)
    return bool(held > LEAST_PATTERN * abs(np.vdot(spots, around)))
