"""The spots' ids in a study of several files.

As Python's strings they take 70 bytes each, more than all else that `read` keeps of a cell. So
those of a large study are held as Arrow's text, in temporary files.
"""

from collections.abc import Iterable, Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from anndata import AnnData

from parcella.adapters.schema import ORIGINAL_ID
from parcella.adapters.scratch import needing_room
from parcella.core.arrays import stacked_rows

MANY_SPOTS = 2_000_000
ARROW_TEXT = pd.StringDtype("pyarrow")


def packed_once_many(parts: Iterable[AnnData]) -> Iterator[AnnData]:
    """Files as they are read, so that the ids of many are never all held as Python's strings."""
    n_spots = 0
    for part in parts:
        if n_spots > MANY_SPOTS:
            part.obs_names = part.obs_names.astype(ARROW_TEXT)
            if ORIGINAL_ID in part.obs:
                part.obs[ORIGINAL_ID] = part.obs[ORIGINAL_ID].astype(ARROW_TEXT)
        n_spots += part.n_obs
        yield part


def joined_ids(
    parts: Sequence[AnnData], sections: Sequence[pd.Categorical]
) -> tuple[pd.Index, Any]:
    """Each spot's name, which ends in its section if any repeats, and the id that it came with."""
    n_spots = sum(part.n_obs for part in parts)
    join = _in_files if n_spots > MANY_SPOTS else lambda ids: np.concatenate(list(ids))
    names: Iterable[np.ndarray] = (_text(part.obs_names) for part in parts)
    if _repeat(parts, n_spots):
        names = (own + "_" + _text(section) for own, section in zip(names, sections, strict=True))
    given = (_text(part.obs.get(ORIGINAL_ID, part.obs_names)) for part in parts)
    return pd.Index(join(names), copy=False), join(given)


def _text(values: pd.Index | pd.Series | pd.Categorical) -> np.ndarray:
    return values.to_numpy(object)


def _repeat(parts: Sequence[AnnData], n_spots: int) -> bool:
    """By their hashes, which take a tenth of the room of a table of the ids."""
    each = (pd.util.hash_array(_text(part.obs_names), categorize=False) for part in parts)
    hashes = stacked_rows(each, n_spots)
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def _in_files(parts: Iterable[np.ndarray]) -> Any:
    """One array, since Arrow joins the chunks of several whenever rows are taken."""
    with needing_room(), TemporaryFile() as ends, TemporaryFile() as letters:
        ends.write(bytes(8))
        for part in parts:
            _, offsets, own_letters = pa.array(map(str, part), pa.large_string()).buffers()
            own_ends = np.frombuffer(offsets, np.int64)[1 : len(part) + 1]
            ends.write((own_ends + letters.tell()).data)
            letters.write(own_letters[: own_ends[-1]])
        length = ends.tell() // 8 - 1
        for file in ends, letters:
            file.flush()
        buffers = [pa.py_buffer(np.memmap(file, mode="r")) for file in (ends, letters)]
    return pd.arrays.ArrowStringArray(pa.LargeStringArray.from_buffers(length, *buffers))
