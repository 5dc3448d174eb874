"""A value for each frame of a study, held here or on the workers of a Dask cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from parcella.core.arrays import Ints
from parcella.core.threads import threaded

if TYPE_CHECKING:
    from parcella.core.workers import Cluster

Value = TypeVar("Value")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Shards(Generic[Value]):
    """`sizes` counts each frame's spots. Arrays over all spots list them frame by frame.

    A function that is mapped must not change its arguments: a cluster may run it again.
    """

    parts: Sequence[Any]
    sizes: Sequence[int]
    cluster: "Cluster | None" = None

    @staticmethod
    def of(arrays: Sequence[np.ndarray], cluster: "Cluster | None" = None) -> "Shards[Any]":
        """A frame for each array."""
        return Shards(arrays, list(map(len, arrays)), cluster)

    @property
    def n_spots(self) -> int:
        return sum(self.sizes)

    @property
    def codes(self) -> Ints:
        """Each spot's frame."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    def map(self, function: Callable[..., Result], *arguments: Any) -> "Shards[Result]":
        """`function(value, *arguments)` of each frame, which gets its own part of other shards."""
        calls = [
            [each.parts[frame] if isinstance(each, Shards) else each for each in (self, *arguments)]
            for frame in range(len(self.sizes))
        ]
        if self.cluster is None:
            return self.holding(threaded(lambda call: function(*call), calls))
        return self.holding(self.cluster.submit(function, calls))

    def holding(self, parts: Sequence[Result]) -> "Shards[Result]":
        """Other values for the same frames."""
        return replace(self, parts=parts)  # type: ignore[return-value]

    def split(self, by_spot: Any) -> "Shards[Any]":
        """Each frame's rows of something with a row for every spot."""
        return self.holding([by_spot[start:stop] for start, stop in self._bounds()])

    def placed(self) -> "Shards[Value]":
        """Sent to the workers once, and not again with every function."""
        return self.map(lambda value: value)

    def gather(self) -> list[Value]:
        return list(self.parts) if self.cluster is None else self.cluster.gather(self.parts)

    def total(self) -> Any:
        return sum(self.gather())

    def joined(self) -> np.ndarray:
        """The frames' arrays as one."""
        arrays: list[Any] = self.gather()
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def take(self, rows: Ints) -> np.ndarray:
        """Some rows, in ascending order, of the joined array. The others stay where they are."""
        own = [rows[slice(*np.searchsorted(rows, ends))] - ends[0] for ends in self._bounds()]
        return self.map(lambda array, chosen: array[chosen], self.holding(own)).joined()

    def _bounds(self) -> list[tuple[int, int]]:
        return list(pairwise(np.cumsum([0, *self.sizes]).tolist()))
