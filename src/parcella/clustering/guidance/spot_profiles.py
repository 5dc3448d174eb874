"""What guidance knows of each spot: its place, and its expression at three scales."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Ints
from parcella.core.shards import Shards
from parcella.core.tissue import Frame
from parcella.features.reduction import l2_normalise

#: The embedding is smoothed again, this many times as far as the frame's own scale.
WIDER = 3
#: The weight of a spot's own features, beside 1 for the embedding and 1 for its wider version.
OWN_WEIGHT = 0.5


@dataclass(frozen=True)
class Spots:
    """Profiles of mean square length 1, and places in units of the radius of their frame."""

    profiles: Floats
    places: Floats
    frames: Ints

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, rows: Ints | slice) -> Spots:
        return Spots(self.profiles[rows], self.places[rows], self.frames[rows])


@dataclass(frozen=True)
class SpotProfiles:
    """The profiles of a study, which are put together only for the spots that are asked for."""

    #: For each frame: the features, the embedding, its wider version, and the places.
    parts: Shards[list[Floats]]
    #: The frames' usual number of smoothing steps.
    steps: float

    @classmethod
    def of(cls, embedding: Shards[Floats], frames: Shards[Frame]) -> SpotProfiles:
        steps = np.median(frames.map(lambda frame: frame.diffusion.steps).gather())
        return cls(frames.map(_parts, embedding), float(steps))

    def sample(self, rows: Ints) -> tuple[Spots, Scaler]:
        """Some spots, in ascending order, and the scaler that was fitted to them."""
        *values, places = (self.parts.map(lambda own, i: own[i], i).take(rows) for i in range(4))
        scaler = Scaler.fit(values)
        return Spots(scaler(*values), places, self.parts.codes[rows]), scaler


@dataclass(frozen=True)
class Scaler:
    centre: Floats
    factors: Floats

    @classmethod
    def fit(cls, values: list[Floats]) -> Scaler:
        weights = np.array([OWN_WEIGHT, 1, 1]) / np.linalg.norm([OWN_WEIGHT, 1, 1])
        widths = [part.shape[1] for part in values]
        joined = _joined(*values)
        variances = np.add.reduceat(joined.var(axis=0), np.cumsum([0, *widths[:-1]]))
        factors = np.repeat(weights / np.sqrt(np.where(variances > 0, variances, 1)), widths)
        return cls(joined.mean(axis=0), factors.astype(np.float32))

    def __call__(self, *values: Floats) -> Floats:
        joined = _joined(*values)
        joined -= self.centre
        joined *= self.factors
        return joined


def _joined(features: Floats, *smooth: Floats) -> Floats:
    return np.hstack([l2_normalise(features, 0.5), *smooth], dtype=np.float32)


def _parts(frame: Frame, embedding: Floats) -> list[Floats]:
    places = frame.points - frame.points.mean(axis=0)
    places /= np.sqrt(places.var(axis=0).sum()) or 1
    wider = frame.diffusion.smooth(embedding, WIDER)
    return [frame.features, embedding, wider, places.astype(np.float32)]


def squared_distances(one: Floats, other: Floats) -> Floats:
    """(len(one), len(other)). SciPy's `cdist` does not use BLAS, and is ten times slower."""
    squares = partial(np.einsum, "ij,ij->i")
    result = one @ (-2 * other.T)
    result += squares(one, one)[:, None]
    result += squares(other, other)
    return np.maximum(result, 0, out=result)
