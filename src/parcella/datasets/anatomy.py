"""The shape of a simulated section and of its domains. Lengths are in spot pitches."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from parcella.core.arrays import Floats, Ints, Mask

THIN_LAYER, NICHE = "Thin layer", "Niche"
NICHE_SHARE = 0.01
TUMOUR_PARTS = ["Stroma", "Tumour", "Margin", "Immune", "Necrosis", "Normal"]
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def domain_names(tissue: str, n_domains: int) -> list[str]:
    """The names of a tissue's broad domains."""
    if tissue == "layers":
        return [f"Layer {i + 1}" for i in range(n_domains)]
    clones = [f"Clone {i + 2}" for i in range(n_domains - len(TUMOUR_PARTS))]
    return TUMOUR_PARTS[:n_domains] + clones


def place_spots(n_spots: int, jitter: float, rng: Generator) -> Floats:
    """Points of a hexagonal grid, moved by `jitter`, inside an irregular outline around 0."""
    reach = int(0.85 * np.sqrt(n_spots)) + 2
    row, column = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1)
    points = np.column_stack([column + row % 2 / 2, row * np.sqrt(3) / 2])
    points += jitter * rng.standard_normal(points.shape)
    x, y = points[:, 0] / 1.2, points[:, 1]
    harmonics = np.arange(2, 6)[:, None]
    bumps = np.cos(harmonics * np.arctan2(y, x) + rng.uniform(0, 2 * np.pi, harmonics.shape))
    radius = np.hypot(x, y) / (1 + (0.13 / harmonics * bumps).sum(axis=0))
    return points[np.sort(np.argpartition(radius, n_spots - 1)[:n_spots])]


def draw_domains(tissue: str, points: Floats, names: list[str], rng: Generator) -> Ints:
    """Each point's domain, as an index into `names`."""
    radius = np.sqrt(len(points) / np.pi)
    x, y = _warp(points / radius, 0.035 if tissue == "layers" else 0.06, rng).T
    # Distance from a centre outside the section, so that layers curve like a gyrus.
    depth = -np.hypot(x - rng.uniform(-0.5, 0.5), y - 1.5)
    n_broad = len(set(names) - {THIN_LAYER, NICHE})
    shares = (1 + 0.35 * np.cos(2.4 * np.arange(n_broad))) * rng.lognormal(0, 0.08, n_broad)
    borders = np.quantile(depth, np.cumsum(shares) / shares.sum() - 1e-12)[:-1]
    labels = np.searchsorted(borders, depth) if tissue == "layers" else _tumour(x, y, n_broad, rng)
    if NICHE in names:
        centre = rng.uniform(-0.2, 0.2), 0.5
        distance = np.hypot(x - centre[0], y - centre[1])
        labels[_lowest(distance, NICHE_SHARE)] = names.index(NICHE)
    if THIN_LAYER in names:
        level = borders[(n_broad - 2) // 2] if n_broad > 1 else np.median(depth)
        labels[np.abs(depth - level) * radius < 0.5] = names.index(THIN_LAYER)
    return labels


def without(labels: Ints, points: Floats, missing: list[int]) -> Ints:
    """The labels after the nearest other domain has taken the place of the missing ones."""
    gone = np.isin(labels, missing)
    filled = labels.copy()
    if gone.any():
        filled[gone] = labels[~gone][KDTree(points[~gone]).query(points[gone])[1]]
    return filled


def _warp(points: Floats, amplitude: float, rng: Generator) -> Floats:
    waves = np.sin(points @ rng.normal(0, 3, (2, 4)) + rng.uniform(0, 2 * np.pi, 4))
    return points + amplitude * waves @ rng.uniform(-1, 1, (4, 2))


def _lowest(field: Floats, share: float) -> Mask:
    return field <= np.quantile(field, share)


def _tumour(x: Floats, y: Floats, n_domains: int, rng: Generator) -> Ints:
    """Nests with a dead core and a margin, in stroma with immune aggregates and normal tissue."""
    stroma, tumour, margin, immune, necrosis, normal = range(len(TUMOUR_PARTS))
    n_nests = max(3, n_domains - normal)
    order = np.arange(n_nests)
    turns = np.exp(1j * (GOLDEN_ANGLE * order + rng.uniform(0, 0.6)))
    centres = 0.85 * np.sqrt((order + 0.4) / n_nests) * turns + 0.1
    position = x + 1j * y
    to_nests = np.abs(position[:, None] - centres) / np.linspace(1.2, 0.75, n_nests)
    nest, depth = to_nests.argmin(axis=1), to_nests.min(axis=1)
    outside = ~_lowest(depth, 0.48)
    healthy = outside & _lowest(x + 0.4 * y, 0.2)
    ring = position[outside & ~healthy & _lowest(depth, 0.66) & ~_lowest(depth, 0.6)]
    aggregates = rng.choice(ring if len(ring) else position, 4)
    to_aggregates = np.abs(position[:, None] - aggregates).min(axis=1)
    labels = np.full(len(x), stroma)
    for part, where in [
        (normal, healthy),
        (immune, outside & _lowest(to_aggregates, 0.09)),
        (margin, ~outside),
        (tumour, _lowest(depth, 0.31)),
        *[(normal + i, _lowest(depth, 0.31) & (nest == i)) for i in order[1:]],
        (necrosis, _lowest(to_nests[:, 0], 0.04)),
    ]:
        if part < n_domains:
            labels[where] = part
    return labels
