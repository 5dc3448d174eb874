"""A value for each frame of a study, held here or on the workers of a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise, repeat
from typing import Any

import numpy as np

from parcella.core.arrays import Ints
from parcella.core.matrix import Matrix
from parcella.core.threads import serial, threaded
from parcella.core.workers import Cluster

# Each task costs the scheduler some milliseconds, so a worker gets its frames in few bundles.
BUNDLE_SPOTS = 500_000
# Up to this many spots, a step on their features takes less time than its messages.
LOCAL_SPOTS = 250_000
# On smaller frames, threads lose more in waiting for Python's lock than they gain.
THREADED_SPOTS, THREADED_VALUES = 1000, 1 << 18
BYTES_PER_VALUE = 8


@dataclass(frozen=True)
class _Remote:
    """A future for each bundle of frames."""

    bundles: list[Any]


@dataclass(frozen=True)
class _Same:
    """One value for every frame."""

    value: Any

    def __iter__(self) -> Iterator[Any]:
        return repeat(self.value)


@dataclass(frozen=True)
class Shards[Value]:
    """`sizes` counts each frame's spots. Arrays over all spots list them frame by frame.

    A function that is mapped must not change its arguments: a cluster may run it again.
    """

    #: A value for each frame, unless they are the result of `map` on a cluster.
    parts: Any
    sizes: Sequence[int]
    cluster: Cluster | None = None

    @staticmethod
    def of(arrays: Sequence[np.ndarray], cluster: Cluster | None = None) -> Shards[Any]:
        """A frame for each array."""
        return Shards(arrays, list(map(len, arrays)), cluster)

    @property
    def n_spots(self) -> int:
        return sum(self.sizes)

    @property
    def codes(self) -> Ints:
        """Each spot's frame."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    def map[Result](self, function: Callable[..., Result], *arguments: Any) -> Shards[Result]:
        """`function(value, *arguments)` of each frame, which gets its own part of other shards."""
        run = threaded if self._are_large() else serial
        calls: list[list[Any]] = [
            [function, run, *(_for_bundle(each, index, frames) for each in (self, *arguments))]
            for index, frames in enumerate(self._bundles())
        ]
        if self.cluster is None:
            return self.holding(_mapped(*calls[0]))
        return self.holding(_Remote(self.cluster.submit(_mapped, calls, in_turn=True)))

    def holding[Result](self, parts: Sequence[Result] | _Remote) -> Shards[Result]:
        """Other values for the same frames."""
        return replace(self, parts=parts)  # type: ignore[return-value]

    def split(self, by_spot: Any) -> Shards[Any]:
        """Each frame's rows of something with a row for every spot."""
        return self.holding([by_spot[start:stop] for start, stop in self._bounds()])

    def placed(self) -> Shards[Value]:
        """Sent to the workers once, and not again with every function.

        Workers that have room for their counts also read them from the files only once.
        """
        if self.cluster is None:
            return self
        spots = max(self.n_spots / len(set(self.cluster.threads)), *self.sizes)
        return self.map(_settled, self.cluster.spare_bytes() / BYTES_PER_VALUE / spots)

    def where_quickest(self) -> Shards[Value]:
        """Here, if the spots are so few that passing messages takes longer than the steps."""
        return Shards(self.gather(), self.sizes) if self.n_spots <= LOCAL_SPOTS else self

    def gather(self) -> list[Value]:
        if self.cluster is None or not isinstance(self.parts, _Remote):
            return list(self.parts)
        return list(chain.from_iterable(self.cluster.gather(self.parts.bundles)))

    def total(self) -> Any:
        return sum(self.gather())

    def joined(self) -> np.ndarray:
        """The frames' arrays as one."""
        arrays: list[Any] = self.gather()
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def each(self) -> Iterator[Value]:
        """`gather`, for a wide row for each spot: workers send a bundle at a time."""
        if (cluster := self.cluster) is None or not isinstance(self.parts, _Remote):
            return iter(self.parts)
        return chain.from_iterable(cluster.gather([bundle])[0] for bundle in self.parts.bundles)

    def take(self, rows: Ints) -> np.ndarray:
        """Some rows, in ascending order, of the joined array. The others stay where they are."""
        own = [rows[slice(*np.searchsorted(rows, ends))] - ends[0] for ends in self._bounds()]
        return self.map(lambda array, chosen: array[chosen], self.holding(own)).joined()

    def _are_large(self) -> bool:
        """Whether the frame of a usual spot is."""
        here = () if isinstance(self.parts, _Remote) else self.parts
        values = sum(part.n_values for part in here if isinstance(part, Matrix))
        spots = sum(size**2 for size in self.sizes) / max(self.n_spots, 1)
        return spots >= THREADED_SPOTS or values >= THREADED_VALUES * len(self.sizes)

    def _bounds(self) -> list[tuple[int, int]]:
        return list(pairwise(np.cumsum([0, *self.sizes]).tolist()))

    def _bundles(self) -> list[slice]:
        """Runs of frames with about as many spots each."""
        if self.cluster is None:
            return [slice(None)]
        n_threads = len(self.cluster.threads)
        n_bundles = n_threads * -(-self.n_spots // (n_threads * BUNDLE_SPOTS))
        middles = np.cumsum(self.sizes) - np.divide(self.sizes, 2)
        starts = np.flatnonzero(np.diff(middles * n_bundles // self.n_spots, prepend=-1))
        return [slice(*ends) for ends in pairwise([*starts.tolist(), len(self.sizes)])]


def _settled(value: Any, values_per_spot: float) -> Any:
    fits = isinstance(value, Matrix) and value.n_values < values_per_spot * len(value)
    return value.held() if fits else value


def _for_bundle(argument: Any, index: int, frames: slice) -> Any:
    if not isinstance(argument, Shards):
        return _Same(argument)
    parts = argument.parts
    return parts.bundles[index] if isinstance(parts, _Remote) else list(parts[frames])


def _mapped[Result](
    function: Callable[..., Result], run: Callable[..., list], *columns: Any
) -> list[Result]:
    return run(lambda call: function(*call), list(zip(*columns, strict=False)))
