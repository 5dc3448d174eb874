"""The checked measurements that the steps start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from parcella.core.arrays import Floats, Ints
from parcella.core.matrix import Matrix
from parcella.core.shards import Shards


@dataclass(frozen=True)
class Study:
    """Counts or ready features, with each spot's place and section, frame by frame.

    Each section is a frame of its own, unless the sections are stitched into one. `rows` says
    where the spots stand in the user's data, and `digest` changes with any of their values.
    """

    values: Shards[Matrix] | Floats
    points: Shards[Floats]
    sections: Ints
    batches: Ints
    batch_names: Sequence[str]
    rows: Ints
    digest: str
    views: Mapping[str, Floats] = field(default_factory=dict)
    #: Where the frames lie above each other: each one's name, and the stack that it is joined to.
    levels: Sequence[str] = ()
    stacks: Sequence[int] = ()
