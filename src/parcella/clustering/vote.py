"""The papers' refinement: each spot takes the label of its neighbourhood."""

import numpy as np

from parcella.core.arrays import CODE, Ints
from parcella.core.kmeans import one_hot
from parcella.core.shards import Shards
from parcella.core.sparse_rows import with_values
from parcella.core.tissue import Frame
from parcella.graphs.neighbours import nearest

VOTERS_PER_STEP = 2


def vote(labels: Ints, frames: Shards[Frame], voters: int | None) -> Ints:
    """The commonest label among a spot's nearest, each weighted by 1 / distance.

    The spot itself, and any other at its place, votes as if at the usual spacing.
    """
    return keeping_domains(frames.map(_elected, frames.split(labels), voters).joined(), labels)


def _elected(frame: Frame, labels: Ints, voters: int | None) -> Ints:
    voters = voters or frame.diffusion.neighbours(VOTERS_PER_STEP)
    graph = nearest(frame.points, voters)
    distances = graph.data[graph.data > 0]
    spacing = np.quantile(distances, 0.5 / voters) if len(distances) else 1
    own = one_hot(labels, labels.max() + 1).T
    ballots = with_values(graph, 1 / np.where(graph.data > 0, graph.data, spacing)) @ own
    return (ballots + own * (1.001 / spacing)).argmax(axis=1).astype(CODE)


def keeping_domains(new: Ints, old: Ints) -> Ints:
    """The new labels, except that a domain which would vanish keeps its spots."""
    k = old.max() + 1
    while (vanished := np.bincount(new, minlength=k)[old] == 0).any():
        new = np.where(vanished, old, new)
    return new
