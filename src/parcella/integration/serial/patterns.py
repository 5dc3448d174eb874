"""What two sections are matched by: the kind of tissue at each place, and where there is none."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse

from parcella.core.arrays import Floats, Ints
from parcella.features.reduction import l2_normalise
from parcella.integration.serial.section_patches import SectionPatches

MOST_PIXELS = 400
#: In pitches: enough to hide the gaps between cells.
BLUR = 0.6


def contrasted(one: SectionPatches, other: SectionPatches) -> tuple[SectionPatches, SectionPatches]:
    """Values whose product is 1 for the same kind of tissue, and 0 on average by chance."""
    both = np.concatenate([one.values, other.values])
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(both.T)))
    variances = np.maximum(variances, 1e-12)
    # Smoothed noise looks like a pattern, but unsmoothed it is not shared between neighbours.
    shared = (one.covariance(one) + other.covariance(other)) / 2
    signal = np.clip(np.diag(axes.T @ shared @ axes) / variances, 0, 1)
    # Half way to equal variances, so that one strong contrast does not drown all finer ones.
    axes = (axes * signal / variances**0.25).astype(np.float32)
    first, second = (
        replace(each, values=l2_normalise((each.values - both.mean(axis=0)) @ axes))
        for each in (one, other)
    )
    return first, second


@dataclass(frozen=True)
class Pattern:
    """Patches as a picture with a channel for each value, which fades to 0 off the tissue.

    `cover` is 1 on the tissue, and fades in the same way.
    """

    pixels: Floats
    cover: Floats
    origin: Floats
    pixel: float

    @classmethod
    def of(cls, patches: SectionPatches, blur: float = 0.0) -> Pattern:
        """`blur` is in the units of the coordinates."""
        pixel = max(blur, BLUR * patches.pitch, 2 * patches.radius / MOST_PIXELS)
        low, high = patches.points.min(axis=0) - 5 * pixel, patches.points.max(axis=0) + 5 * pixel
        shape = tuple(((high - low) // pixel).astype(int) + 2)
        values = np.column_stack([patches.values, np.ones(len(patches), np.float32)])
        sums = painted((patches.points - low) / pixel, values, shape)
        sums = ndimage.gaussian_filter(sums, (1, 1, 0))
        at_edge = np.float32(0.5 * (pixel / patches.pitch) ** 2)  # half the usual density
        means = sums / np.maximum(sums[..., -1:], at_edge)
        return cls(means[..., :-1].copy(), means[..., -1].copy(), low, pixel)

    def match(self, points: Floats, values: Floats, toll: float = 0.0) -> tuple[Floats, Floats]:
        """Each point's product with the picture, less a `toll` for lying on it; and its slope."""
        pixels, rows, columns = _corners((points - self.origin) / self.pixel, self.cover.shape)
        around = self.pixels.reshape(-1, values.shape[1]).take(pixels, axis=0)
        products = (around @ values[:, :, None])[..., 0] - toll * self.cover.take(pixels)
        products = products.reshape(-1, 2, 2)
        by_row = products[..., 0] * columns[:, :1] + products[..., 1] * columns[:, 1:]
        by_column = products[:, 0] * rows[:, :1] + products[:, 1] * rows[:, 1:]
        slopes = np.column_stack([np.diff(by_row), np.diff(by_column)]) / self.pixel
        return (by_row * rows).sum(axis=1), slopes

    def mean_match(self, points: Floats, values: Floats) -> float:
        """Of the points that lie on the tissue."""
        covered = float(self.match(points, values * 0, toll=-1)[0].sum())
        return float(self.match(points, values)[0].sum() / max(covered, 1))


def painted(positions: Floats, values: Floats, shape: tuple[int, ...]) -> Floats:
    """(rows, columns, values): each point's values, shared among the four pixels around it."""
    pixels, rows, columns = _corners(positions, shape)
    weights = (rows[:, :, None] * columns[:, None]).astype(np.float32)
    entries = weights.ravel(), pixels.ravel(), np.arange(0, pixels.size + 1, 4)
    sharing = sparse.csc_array(entries, (shape[0] * shape[1], len(positions)))
    return (sharing @ values).reshape(*shape, -1)


def _corners(positions: Floats, shape: tuple[int, ...]) -> tuple[Ints, Floats, Floats]:
    """The four pixels around each position, and the weights of their two rows and two columns."""
    positions = positions.clip(0, np.array(shape) - 1.001)
    first = positions.astype(np.intp)
    steps = np.array([0, 1, shape[1], shape[1] + 1])
    x, y = (positions - first).T
    rows, columns = np.column_stack([1 - x, x]), np.column_stack([1 - y, y])
    return (first[:, 0] * shape[1] + first[:, 1])[:, None] + steps, rows, columns
