"""From a study's measurements to the tissue that a method is given."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Sparse
from parcella.core.errors import InputError
from parcella.core.shards import Shards
from parcella.core.study import Study
from parcella.core.tissue import Frame, Tissue, features_of
from parcella.features import views as view_features
from parcella.features.extraction import Basis, Reduced, Subsample, extract
from parcella.features.reduction import (
    centred_together,
    column_means,
    l2_normalise,
    principal_components,
)
from parcella.features.settings import Features
from parcella.features.signal import signal_strength, spatial_dimension
from parcella.graphs.diffusion import Diffusion, choose_steps
from parcella.graphs.neighbours import rows_by_group, tissue_graph
from parcella.graphs.operators import side_by_side, subgraph
from parcella.graphs.tiles import batches
from parcella.integration.offsets import align
from parcella.integration.seams import seamless_groups
from parcella.integration.slides import differ_as_tissue_does, lie_apart
from parcella.methods import Method

SAMPLED_SPOTS = 30_000
SAMPLED_TILES = 32
# Nearly empty tissue is amplified by no more than the inverse of this.
WEAKEST_SIGNAL = 0.25
ONE_SLIDE = "The sections were taken for parts of one slide, and were not corrected."


def joint_tissue(
    study: Study, method: Method, *, integrate: bool, basis: Basis | None = None
) -> Tissue:
    """With a fitted `basis`, each section is standardised by itself and projected on it."""
    graphs = study.points.map(tissue_graph)
    samples = graphs.map(_sampled, study.points)
    uncorrected = partial(_uncorrected, study, graphs, samples, method.features, basis)
    if integrate and lie_apart(study.points.parts):
        tissue = uncorrected(together=True)
        if differ_as_tissue_does(tissue.frames):
            logging.getLogger("parcella").info(ONE_SLIDE)
            return _with_views(replace(tissue, one_slide=True), samples, study, method)
    tissue = uncorrected(together=not (integrate or basis))
    if integrate:
        groups = tissue.frames.map(seamless_groups, samples.split(study.sections))
        if groups.map(len).total() > 1:
            tissue = replace(tissue, frames=align(tissue.frames, groups))
    return _with_views(tissue, samples, study, method)


def _with_views(tissue: Tissue, samples: Shards[Subsample], study: Study, method: Method) -> Tissue:
    """Centred, and with those of the study's views that have a pattern."""
    frames = tissue.frames.map(Frame.with_features, centred_together(features_of(tissue.frames)))
    if not study.views:
        return replace(tissue, frames=frames)
    graph = side_by_side(frames.map(lambda frame: frame.diffusion.graph).gather())
    sections = rows_by_group(study.sections)
    views = {name: view_features.reduce_view(view, sections) for name, view in study.views.items()}
    views = {name: view for name, view in views.items() if view_features.has_pattern(view, graph)}
    if views and method.joined_views:
        features, smoothed = features_of(frames).joined(), frames.map(Frame.smoothed).joined()
        joined = view_features.join(features, smoothed, views.values(), graph, method.joined_views)
        frames = frames.map(_rescaled, frames.split(joined), samples)
    return replace(tissue, frames=frames, views=views, patterned=tissue.patterned or bool(views))


def describe(tissue: Tissue, settings: Features) -> str:
    """How the features were made, for the methods section of a paper."""
    slide = f"{ONE_SLIDE} " * tissue.one_slide
    if tissue.basis is None:
        return f"{slide}The given features were reduced to their principal components."
    values = {"residuals": "depth-adjusted residuals", "log": "log-normalised counts"}
    kind = {"spatial": "spatially autocorrelated", "variable": "highly variable"}
    genes, components = tissue.basis.loadings.shape
    return (
        f"{slide}The {values.get(settings.transform, 'normalised counts')} of {genes:,} "
        f"{kind[settings.selection]} genes were standardised and reduced to {components} "
        "principal components."
    )


def _uncorrected(
    study: Study,
    graphs: Shards[Sparse],
    samples: Shards[Subsample],
    settings: Features,
    basis: Basis | None,
    *,
    together: bool,
) -> Tissue:
    """Each frame's features at its own scale, before any are compared."""
    if isinstance(study.values, Shards):
        reduced = extract(study.values, samples, settings, basis, together=together)
    else:
        reduced = _reduce_ready(study.values, samples, settings, together)
    components, fitted = reduced.components, reduced.basis
    if settings.balanced and basis is None:
        width = spatial_dimension(components, samples)
        components = components.map(lambda values: values[:, :width])
        fitted = fitted and Basis(fitted.genes, fitted.loadings[:, :width])
    frames = components.map(_balanced, reduced.depths, study.points, graphs, samples, settings)
    return Tissue(frames, {}, fitted, reduced.patterned)


def _sampled(graph: Sparse, points: Floats) -> Subsample:
    rows = batches(points, np.zeros(len(points), np.int8), SAMPLED_SPOTS, pieces=SAMPLED_TILES)[0]
    return Subsample(rows, subgraph(graph, rows))


def _reduce_ready(
    values: Floats, samples: Shards[Subsample], settings: Features, together: bool
) -> Reduced:
    if (values == values[0]).all():
        raise InputError("The features are the same for every spot.")
    centred = values.astype(np.float32)
    for frame in [] if together else samples.split(centred).parts:
        frame -= column_means(frame)
    components = samples.split(principal_components(centred, settings.n_components)).placed()
    patterns = components.map(lambda x, s: view_features.has_pattern(x[s.rows], s.graph), samples)
    return Reduced(components, None, None, any(patterns.gather()))


def _balanced(
    components: Floats,
    depths: Floats | None,
    points: Floats,
    graph: Sparse,
    sample: Subsample,
    settings: Features,
) -> Frame:
    """A frame in which every spot and every depth counts alike."""
    features = l2_normalise(components) if settings.balanced else components
    diffusion = Diffusion.over(graph, _scale(features, sample))
    if settings.balanced and depths is not None and settings.transform == "residuals":
        strength = diffusion.smooth(signal_strength(components, depths))
        features /= np.maximum(strength, WEAKEST_SIGNAL)[:, None]
    return Frame(features, points, diffusion)


def _rescaled(frame: Frame, features: Floats, sample: Subsample) -> Frame:
    return Frame(features, frame.points, replace(frame.diffusion, steps=_scale(features, sample)))


def _scale(features: Floats, sample: Subsample) -> int:
    values = features[sample.rows]
    return choose_steps(sample.graph, values - column_means(values))
