"""From a study's measurements to the tissue that a method is given."""

from dataclasses import replace

import numpy as np

from parcella.core.arrays import Floats, Ints, sample_rows
from parcella.core.shards import Shards
from parcella.core.study import Study
from parcella.core.tissue import Frame, Tissue, features_of
from parcella.features import views as view_features
from parcella.features.census import Census, gene_weights, suited_to_ready, weighted
from parcella.features.extraction import Basis, Calibration
from parcella.features.reduction import pooled_means, row_lengths
from parcella.features.signal import Strength, spatial_dimension
from parcella.features.survey import Subsample, subsampled
from parcella.graphs.frames import balanced, frame_of
from parcella.graphs.neighbours import rows_by_group, tissue_graph
from parcella.graphs.operators import side_by_side
from parcella.graphs.scales import own_steps, packing, scale_table, shared_steps, subsample
from parcella.integration.correction import reduce_counts, reduce_ready
from parcella.methods import Method

FITTED_SPOTS = 1_000_000


def joint_tissue(study: Study, method: Method, *, integrate: bool) -> Tissue:
    """All frames in one space of features. Unless they are integrated, they are one batch."""
    settings, batches = method.features, study.batches if integrate else study.batches * 0
    graphs = study.points.map(tissue_graph)
    samples = graphs.map(subsample, study.points)
    packings = np.array(study.points.map(packing, samples).gather())
    if isinstance(study.values, Shards):
        census = Census.of(sampled := subsampled(study.values, samples))
        settings = census.suited(settings)
        weights = gene_weights(census.shares, settings)
        counts, sampled = study.values.map(weighted, weights), sampled.map(weighted, weights)
        reduced = reduce_counts(counts, sampled, samples, batches, packings, settings)
    else:
        values, settings = suited_to_ready(study.values, settings)
        reduced = reduce_ready(values, samples, batches, packings, settings)
    components, strength = reduced.components, None
    width = spatial_dimension(components, samples) if settings.balanced else settings.n_components
    components = components.map(lambda values: values[:, :width])
    if reduced.depths is not None:
        some = sample_rows(components.n_spots, FITTED_SPOTS, np.random.default_rng(0))
        lengths = components.map(row_lengths).take(some)
        strength = Strength.fit(lengths, reduced.depths.take(some), settings)
    features = components.map(balanced, settings)
    steps = shared_steps(features.map(own_steps, samples), reduced.traits)
    frames = features.map(frame_of, reduced.depths, study.points, graphs, steps, strength)
    del features, graphs  # large, and the frames have what they need of them
    frames = frames.where_quickest()
    centre = pooled_means(features_of(frames))
    frames = frames.map(lambda frame: frame.with_features(frame.features - centre))
    corrections = _corrections(study, reduced.corrections)
    tissue = Tissue(frames, {}, None, reduced.patterned, corrections, settings=settings)
    if study.views:
        samples = samples.where_quickest()
        tissue = _with_views(tissue, study, batches, samples, reduced.traits, method.joined_views)
    if reduced.basis is None or reduced.survey is None:
        return tissue
    survey, final = reduced.survey, tissue.frames.map(lambda frame: frame.diffusion.steps).gather()
    scales = scale_table(np.array(final), reduced.traits)
    calibration = Calibration(survey.scaling, census.shares, strength, centre, scales)
    basis = Basis(reduced.basis.genes, reduced.basis.loadings[:, :width], calibration)
    return replace(tissue, basis=basis)


def _corrections(study: Study, sizes: Floats | None) -> list[dict[str, object]]:
    if sizes is None:
        return []
    rows = zip(study.batch_names, np.bincount(study.batches), sizes, strict=True)
    return [
        {"batch": name, "spots": spots, "removed": removed, "kept": kept}
        for name, spots, (removed, kept) in rows
    ]


def _with_views(
    tissue: Tissue,
    study: Study,
    batches: Ints,
    samples: Shards[Subsample],
    traits: Floats,
    weight: float,
) -> Tissue:
    """With those of the study's views that have a pattern; at a `weight`, among the features."""
    frames, groups = tissue.frames, rows_by_group(batches)
    graph = side_by_side(frames.map(lambda frame: frame.diffusion.graph).gather())
    smoothed = frames.map(Frame.smoothed).joined()
    views = {name: view_features.reduce_view(view, groups) for name, view in study.views.items()}
    views = {
        name: view_features.with_batch_means(view, groups, smoothed)
        for name, view in views.items()
        if view_features.has_pattern(view, graph)
    }
    if views and weight:
        features = features_of(frames).joined()
        joined = frames.split(view_features.join(features, smoothed, views.values(), graph, weight))
        frames = frames.map(_rescaled, joined, shared_steps(joined.map(own_steps, samples), traits))
    return replace(tissue, frames=frames, views=views, patterned=tissue.patterned or bool(views))


def _rescaled(frame: Frame, features: Floats, steps: int) -> Frame:
    return Frame(features, frame.points, replace(frame.diffusion, steps=steps))
