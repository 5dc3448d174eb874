"""Further measurements of the spots, such as image features or protein, as features."""

from collections.abc import Iterable, Sequence

import numpy as np

from parcella.core.arrays import Floats, Ints, Sparse
from parcella.features.reduction import column_means, principal_components
from parcella.features.selection import autocorrelation, beyond_chance, edges_once

VIEW_COMPONENTS = 64
JOINED_COMPONENTS = 10
OUTLIER = 4  # times the median size


def reduce_view(values: Floats, batches: Sequence[Ints]) -> Floats:
    """Principal components of the columns, standardised within each batch.

    Spots that lack the view, having only zeros, and batches where it is constant get zeros.
    """
    standard = np.zeros(values.shape, np.float32)
    for rows in _having(values, batches):
        block = values[rows].astype(np.float32, copy=False)
        means = column_means(block)
        block -= means
        spread = block.std(axis=0)
        standard[rows] = block / np.where(spread > 1e-5 * np.abs(means), spread, np.inf)
    components = principal_components(standard, VIEW_COMPONENTS)
    components[~standard.any(axis=1)] = 0
    return components


def with_batch_means(view: Floats, batches: Sequence[Ints], smoothed: Floats) -> Floats:
    """The view with each batch's mean where its expression predicts it.

    A stain differs between batches as tissue does, so the view's own means cannot be trusted.
    Left at zero, they would say that all batches hold the same tissue.
    """
    if len(groups := _having(view, batches)) < 2:
        return view
    known, means = np.concatenate(groups), np.zeros_like(smoothed)
    for rows in groups:
        means[rows] = column_means(smoothed[rows])
    slopes = np.linalg.lstsq((smoothed - means)[known], view[known])[0]
    shifted = view.copy()
    shifted[known] += (means[known] - column_means(means[known])) @ slopes
    return shifted


def _having(view: Floats, batches: Sequence[Ints]) -> list[Ints]:
    """The rows that have the view, of each batch that has any."""
    return [own for rows in batches if len(own := rows[view[rows].any(axis=1)])]


def has_pattern(values: Floats, graph: Sparse) -> bool:
    """Whether any column is more alike between neighbours than chance explains.

    Outliers are capped, since two of them side by side by chance would pass for a pattern.
    """
    sizes = np.abs(values)
    caps = OUTLIER * np.median(sizes[sizes.any(axis=1)], axis=0) if sizes.any() else 0
    return beyond_chance(autocorrelation(np.clip(values, -caps, caps), edges_once(graph)))


def join(
    features: Floats, smoothed: Floats, views: Iterable[Floats], graph: Sparse, weight: float
) -> Floats:
    """The features with each view's leading components beside them.

    A component counts in proportion to its autocorrelation; a perfectly smooth view has `weight`
    times the spread of the features. Where a view is missing, it is predicted from the smoothed
    features, lest having it tell the sections apart.
    """
    parts = [features]
    for view in views:
        leading, known = view[:, :JOINED_COMPONENTS].copy(), view.any(axis=1)
        squares = np.einsum("ij,ij->j", leading, leading) + 1e-30
        moran = np.einsum("ij,ij->j", leading, graph @ leading) / squares * len(view) / graph.nnz
        if not known.all():
            leading[~known] = smoothed[~known] @ np.linalg.lstsq(smoothed[known], leading[known])[0]
        size = weight * np.linalg.norm(features) / np.linalg.norm(leading)
        parts.append(leading * (size * np.maximum(moran, 0)).astype(np.float32))
    return np.hstack(parts)
