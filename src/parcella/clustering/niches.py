"""A small, very distinct niche that smoothing hid takes the place of a redundant domain."""

import numpy as np

from parcella.clustering.number import FEWEST_SPOTS
from parcella.clustering.refinement import NEIGHBOURS_WEIGHT, ROUNDS, domain_means, refine_borders
from parcella.clustering.vote import keeping_domains
from parcella.core.arrays import CODE, Floats, Ints, Mask
from parcella.core.shards import Shards
from parcella.core.threads import by_spot
from parcella.core.tissue import Frame, features_of
from parcella.features.reduction import row_lengths
from parcella.features.signal import FAINT, total_variance
from parcella.graphs.diffusion import CLOSE_STEPS

# A niche must explain this many times more than the domain that makes way for it. Less lets single
# cell types displace regions, and more loses faint niches.
NICHE_GAIN = 20


def with_niche(labels: Ints, frames: Shards[Frame]) -> Ints:
    """The labels with a niche in place of the most redundant domain, if that pays.

    Smoothed, a blurred border looks like a domain and a niche like little. In the unsmoothed
    features the niche explains much, and the border next to nothing.
    """
    features, k, added = features_of(frames), int(labels.max()) + 1, _with_candidate(labels, frames)
    if k == 1 or added.max() < k:
        return labels
    with_it = domain_means(features, added)
    gain = _explained(*with_it) - _explained(*domain_means(features, labels))
    costs = _merging_costs(*with_it)
    kept, gone = sorted(np.unravel_index(costs.argmin(), costs.shape))
    if gone == k:
        return labels
    exchanged: Ints = np.where(added == gone, kept, added).astype(CODE)
    exchanged[added == k] = gone
    exchanged = refine_borders(exchanged, frames)
    loss = _explained(*with_it) - _explained(*domain_means(features, exchanged))
    return exchanged if gain > NICHE_GAIN * max(loss, total_variance(features)) else labels


def missed_niche(labels: Ints, frames: Shards[Frame], price: float) -> Mask | None:
    """The spots of a niche that would add more than the share `price` to what is explained."""
    features, added = features_of(frames), _with_candidate(labels, frames)
    before, after = (_explained(*domain_means(features, each)) for each in (labels, added))
    pays = after - before > price * (before + FAINT * total_variance(features) * len(labels))
    return added > labels.max() if pays else None


def is_domain(niche: Mask, labels: Ints) -> bool:
    """Whether the niche and one of the domains are mostly the same spots."""
    sizes = np.bincount(labels)
    shared = np.bincount(labels[niche], minlength=len(sizes))
    return bool((2 * shared > sizes + niche.sum() - shared).any())


def _with_candidate(labels: Ints, frames: Shards[Frame]) -> Ints:
    """A further label on the spots that share the strongest pattern left unexplained."""
    means, k = domain_means(features_of(frames), labels)[0], labels.max() + 1
    core = _like_strongest(frames.map(_unexplained, frames.split(labels), means.astype(np.float32)))
    seeded = keeping_domains(np.where(core, k, labels), labels)
    # The seed is only the niche's core, so its neighbours must not hold it back.
    grown = refine_borders(seeded, frames, NEIGHBOURS_WEIGHT / 3)
    niche = grown == k
    return (
        keeping_domains(np.where(niche, k, labels), labels)
        if niche.sum() >= FEWEST_SPOTS
        else labels
    )


def _merging_costs(means: Floats, sizes: Ints) -> Floats:
    """Ward's: the sum of squares that joining two domains would leave unexplained."""
    costs = np.square(means[:, None] - means).sum(axis=-1) / (1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(costs, np.inf)
    return costs


def _explained(means: Floats, sizes: Ints) -> float:
    return float(sizes @ np.square(means).sum(axis=1))


def _unexplained(frame: Frame, labels: Ints, means: Floats) -> Floats:
    """Smoothed apart, since their difference would be one more copy of the features to hold."""
    close = frame.diffusion.capped(CLOSE_STEPS)
    features, shares = close.smooth(frame.features), close.shares(labels, len(means))
    return by_spot(lambda own, near: own - near @ means, features, shares)


def _like_strongest(residuals: Shards[Floats]) -> Ints:
    """Ones for the spots that are nearer to the strongest residual pattern than to none."""
    peaks = residuals.map(lambda values: values[[row_lengths(values).argmax()]]).joined()
    peak = peaks[row_lengths(peaks).argmax()]
    for _ in range(ROUNDS):
        alike = residuals.map(lambda x, p: (x @ p >= p @ p / 2).astype(CODE), peak).joined()
        peak = domain_means(residuals, alike)[0][-1].astype(np.float32)
    return alike
