"""A colour for each domain, chosen so that domains that touch are easy to tell apart."""

import colorsys
import re
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from parcella.core.arrays import Floats, Ints, blocks
from parcella.core.threads import BLOCK_SPOTS

# Most distinct first. There is no grey: that marks unlabelled spots.
PALETTE = (
    "#2f6fc4", "#f28e2b", "#2a9d6a", "#d1393e", "#f2d43f", "#7b3f9e", "#7fd0ee", "#f49ac1",
    "#a9d86e", "#1b3168", "#b79ce8", "#14706f", "#7a4a26", "#c42f8f", "#f7c89b", "#8a8f1f",
    "#7d1535", "#35c7b8", "#1f4d1b", "#c58a70",
)  # fmt: skip
HEXADECIMAL = re.compile("#[0-9a-fA-F]{6}")
SAMPLED_SPOTS = (1_500, 30_000)
# Arranging takes cubic time, and no eye tells more colours than these apart anyway.
MOST_ARRANGED = 300
# Linear sRGB to OKLab (Ottosson 2020), and as seen with deuteranopia (Machado et al. 2009).
TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]])
TO_OKLAB = np.array(
    [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
)
DEUTERANOPIA = np.array([[0.367, 0.861, -0.228], [0.28, 0.673, 0.047], [-0.012, 0.043, 0.969]])


def domain_colours(
    coordinates: Floats, labels: Ints, sections: Ints, *, keep: Mapping[int, str] | None = None
) -> list[str]:
    """A different "#rrggbb" for each code from 0 to `labels.max()`; the code -1 is unlabelled.

    The codes in `keep` hold on to the "#rrggbb" given there, and the others avoid those colours.
    """
    n_domains = int(labels.max(initial=-1)) + 1
    if n_domains == 0:
        return []
    kept = {code: colour for code, colour in (keep or {}).items() if code < n_domains}
    size = n_domains + 2  # spare colours leave room to separate a crowded group
    unused = (colour for colour in distinct_colours(size) if colour not in kept.values())
    pool = [kept.get(code) or next(unused) for code in range(size)]
    if n_domains > MOST_ARRANGED:
        return pool[:n_domains]
    movable = np.isin(np.arange(size), list(kept), invert=True)
    order = _arrange(_contacts(coordinates, labels, sections, size), _likeness(pool), movable)
    return [pool[index] for index in order[:n_domains]]


def _contacts(coordinates: Floats, labels: Ints, sections: Ints, size: int) -> Floats:
    """How much it matters that two domains differ: most where they touch, a little anywhere."""
    runs, rng = blocks(len(labels), BLOCK_SPOTS), np.random.default_rng(0)
    sizes = np.sum([np.bincount(labels[run] + 1, minlength=size + 1)[1:] for run in runs], axis=0)
    # Every domain gets an equal part of the sample, so that a small niche is seen too.
    quota = max(np.clip(sizes.sum() // 10, *SAMPLED_SPOTS) / np.count_nonzero(sizes), 30)
    labelled = (run.start + np.flatnonzero(labels[run] >= 0) for run in runs)
    rows = np.hstack([own[rng.random(len(own)) * sizes[labels[own]] < quota] for own in labelled])
    points, codes = coordinates[rows], labels[rows].astype(np.intp)
    points = np.column_stack([points, sections[rows] * (4.0 * np.ptp(points, axis=0).max())])
    _, near = KDTree(points).query(points, range(1, min(6, len(rows)) + 1))
    pairs = np.bincount((codes[:, None] * size + codes[near]).ravel(), minlength=size * size)
    touching = pairs.reshape(size, size) + pairs.reshape(size, size).T
    weights = touching / (touching + 5) + 0.02 * np.outer(sizes > 0, sizes > 0)
    np.fill_diagonal(weights, 0)
    return weights


def _arrange(contacts: Floats, likeness: Floats, movable: np.ndarray) -> Ints:
    """Swap colours, best swap first, while that lowers the sum of contact × likeness."""
    order = np.arange(len(contacts))
    cost = contacts @ likeness  # of giving a domain (row) a colour (column)
    allowed = np.outer(movable, movable)
    for _ in range(2 * len(order)):
        change = cost[:, order] - cost[np.arange(len(order)), order][:, None]
        change = (change + change.T + 2 * contacts * likeness[order][:, order]) * allowed
        a, b = np.unravel_index(change.argmin(), change.shape)
        if change[a, b] > -1e-6:
            break
        cost += np.outer(contacts[a] - contacts[b], likeness[order[b]] - likeness[order[a]])
        order[[a, b]] = order[[b, a]]
    return order


def _likeness(colours: Sequence[str]) -> Floats:
    """High for two colours that look alike, with full or with red-green deficient vision."""
    light = _linear(colours)
    views = _oklab(light), _oklab(light @ DEUTERANOPIA.T)
    full, deficient = (cdist(view, view) for view in views)
    likeness = (0.1 / (np.minimum(full, 1.5 * deficient) + 0.02)) ** 4
    np.fill_diagonal(likeness, 0)
    return likeness


def distinct_colours(size: int) -> list[str]:
    """`PALETTE`, continued with the colour farthest from all the earlier ones."""
    colours = list(PALETTE[:size])
    if size <= len(PALETTE):
        return colours
    levels = np.linspace(24, 240, max(10, int(np.cbrt(3 * size)) + 1)).astype(int)
    grid = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
    candidates = ["#{:02x}{:02x}{:02x}".format(*rgb) for rgb in grid[np.ptp(grid, axis=1) > 60]]
    places = _oklab(_linear(candidates))
    gaps = cdist(places, _oklab(_linear(colours))).min(axis=1)
    while len(colours) < size:
        farthest = int(gaps.argmax())
        colours.append(candidates[farthest])
        gaps = np.minimum(gaps, np.linalg.norm(places - places[farthest], axis=1))
    return colours


def related_colours(parents: Sequence[str], families: Ints, keep: Mapping[int, str]) -> list[str]:
    """For each part, a shade of its parent's colour that is far from all the colours in use.

    `families` gives each part's parent. The parts in `keep` have their colour already.
    """
    colours, anchors = dict(keep), _oklab(_linear(parents))
    used = _oklab(_linear([*parents, *keep.values()]))
    for parent in np.unique(families):
        parts = [int(part) for part in np.flatnonzero(families == parent) if part not in keep]
        if not parts:
            continue
        shades = _shades(parents[parent], len(parts))
        places = _oklab(_linear(shades))
        # A shade that looks more like another parent is the last resort.
        weights = np.where(cdist(places, anchors).argmin(axis=1) == parent, 1, 1e-3)
        gaps = cdist(places, used).min(axis=1)
        for part in parts:
            best = int((gaps * weights).argmax())
            colours[part], used = shades[best], np.vstack([used, places[best]])
            gaps = np.minimum(gaps, np.linalg.norm(places - places[best], axis=1))
    return [colours[part] for part in range(len(families))]


def _shades(colour: str, count: int) -> list[str]:
    """Many more than `count` lighter and darker colours of about the same hue."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*np.divide([*bytes.fromhex(colour[1:])], 255))
    lights = np.linspace(max(lightness - 0.22, 0.2), min(lightness + 0.22, 0.8), 11 + count // 4)
    spread = min(0.02 + 0.01 * count, 0.09)  # many parts need more than lightness to differ
    grid = product(hue + np.linspace(-spread, spread, 7), lights, (saturation, 0.8 * saturation))
    shades = np.array([colorsys.hls_to_rgb(*shade) for shade in grid])
    return ["#{:02x}{:02x}{:02x}".format(*rgb) for rgb in np.rint(255 * shades).astype(int)]


def _linear(colours: Sequence[str]) -> Floats:
    return (np.array([list(bytes.fromhex(colour[1:7])) for colour in colours]) / 255) ** 2.2


def _oklab(light: Floats) -> Floats:
    return np.cbrt(light.clip(0, 1) @ TO_CONES.T) @ TO_OKLAB.T
