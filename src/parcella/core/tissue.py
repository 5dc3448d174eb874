"""What a method is given: the spots' features and places."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from parcella.core.arrays import Floats
from parcella.core.shards import Shards

if TYPE_CHECKING:
    from parcella.features.extraction import Basis
    from parcella.features.settings import Features
    from parcella.graphs.diffusion import Diffusion


@dataclass(frozen=True)
class Frame:
    """Spots that can be neighbours: one section, or several that are stitched together."""

    features: Floats
    points: Floats
    diffusion: Diffusion

    def smoothed(self, fraction: float = 1.0) -> Floats:
        return self.diffusion.smooth(self.features, fraction)

    def with_features(self, features: Floats) -> Frame:
        return replace(self, features=features)


@dataclass(frozen=True)
class Join:
    """Two sections of a stack, and how well they agree and overlap."""

    lower: str
    upper: str
    agreement: float
    overlap: float


@dataclass(frozen=True)
class Tissue:
    """The spots of one or more frames.

    `views` holds further measurements of each spot, such as image features, with rows of zeros
    where there is none. `basis` made the features, unless they came ready, and
    `patterned` says whether anything measured is more alike between neighbours than by chance.
    """

    frames: Shards[Frame]
    views: Mapping[str, Floats]
    basis: Basis | None
    patterned: bool
    #: For each of several batches: its name, its spots, and how much was removed and kept.
    corrections: Sequence[Mapping[str, Any]] = ()
    joins: Sequence[Join] = ()
    #: How the features were made, with nothing left to choose.
    settings: Features | None = None

    @cached_property
    def features(self) -> Floats:
        """Those of all frames, brought together."""
        return features_of(self.frames).joined()

    @cached_property
    def points(self) -> Floats:
        return self.frames.map(lambda frame: frame.points).joined()


def features_of(frames: Shards[Frame]) -> Shards[Floats]:
    return frames.map(lambda frame: frame.features)
