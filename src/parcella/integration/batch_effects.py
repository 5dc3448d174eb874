"""Which part of the difference between batches is technical.

Two things must both hold before anything is removed. The difference is scattered over the genes,
as their capture is, and does not follow the few directions in which tissue varies. And the batches
hold some of the same tissue, so that like can be compared with like.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parcella.core.arrays import Floats, Ints
from parcella.integration.matching import match_batches

# A difference in tissue shows off the tissue's axes too, with up to this share of its square.
TISSUE_OFF_AXES = 0.35
# Real batch effects lean towards the tissue's axes, and so move spots further than chance would.
PRIOR_WIDENING = 1.5
# Batches that overlap this little in their tissue keep half of their difference.
SLIGHT_OVERLAP = 0.1


@dataclass(frozen=True)
class BatchEffects:
    """For each batch, what the scatter of its difference over the genes reveals."""

    #: (batches, genes): the difference off the tissue's axes.
    off_axes: Floats
    #: The share of that which is technical.
    shares: Floats
    #: The variance of the genes' factors.
    variances: Floats
    #: (batches, axes, axes): the covariance of the technical shift along the axes.
    priors: Floats

    @classmethod
    def of(cls, differences: Floats, noise: Floats, axes: Floats, levels: Floats) -> BatchEffects:
        """`noise` is the variance of each batch's mean, and `levels` the size of a gene's folds.

        A batch multiplies each gene by a factor of its own. The factors' variance is read from the
        difference off the axes, less what sampling and the tissue put there.
        """
        on_axes = differences @ axes
        off_axes = differences - on_axes @ axes.T
        off, on = (np.square(part).sum(axis=1, dtype=np.float64) for part in (off_axes, on_axes))
        unit = (axes.T * np.square(levels)) @ axes
        reach = np.square(levels).sum() - unit.trace() + 1e-12
        off = np.maximum(off - (len(axes) - axes.shape[1]) * noise, 1e-30)
        excess = np.maximum(off - TISSUE_OFF_AXES * on, 0)
        variances = excess / max(reach - TISSUE_OFF_AXES * unit.trace(), reach / 10)
        shares = np.minimum(variances * reach / off, 1)
        return cls(off_axes, shares, variances, PRIOR_WIDENING * variances[:, None, None] * unit)


def tissue_axes(loadings: Floats) -> Floats:
    """The leading components; as many directions again are left over to show a batch effect."""
    return loadings[:, : max(len(loadings) // 2, 1)]


def technical_part(
    differences: Floats,
    weights: Floats,
    columns: Ints,
    axes: Floats,
    levels: Floats,
    noise: float,
    samples: Sequence[Floats],
) -> Floats:
    """What to remove from each batch's `differences` (batches, genes), which have the `weights`.

    `axes` and `levels` are of the given `columns`, and `noise` is the variance of a single spot.
    `samples` are each batch's smoothed spots along the axes, around its own mean.
    """
    shares = weights / weights.sum()
    differences = differences - shares.astype(np.float32) @ differences
    chosen = differences[:, columns]
    effects = BatchEffects.of(chosen, noise * (1 - shares) / weights, axes, levels)
    if not effects.shares.any():
        return np.zeros_like(differences)
    placed = [sample + mean for sample, mean in zip(samples, chosen @ axes, strict=True)]
    shifts, make_up = match_batches(placed, effects.priors)
    removed = differences * effects.shares[:, None].astype(np.float32)
    removed[:, columns] = effects.off_axes * effects.shares[:, None] + shifts @ axes.T
    return _between_overlapping(removed, make_up, shares)


def _between_overlapping(removed: Floats, make_up: Floats, shares: Floats) -> Floats:
    """Without the contrasts between batches that share no tissue, which nothing can verify.

    Correspondence analysis of batches by clusters finds those: their singular values are near one.
    """
    roots = np.sqrt(shares)[:, None]
    table = make_up * roots / np.sqrt(shares @ make_up)
    contrasts, values, _ = np.linalg.svd(table, full_matrices=False)
    kept = 1 / (1 + np.square((1 - values**2) / SLIGHT_OVERLAP))
    weighted = (contrasts * roots).T.astype(np.float32) @ removed
    return removed - (contrasts * kept / roots).astype(np.float32) @ weighted
