"""The spots' ids in a study of several files.

They take more room than all else that `read` keeps of a cell, so those of a large study lie in
temporary files.
"""

from collections.abc import Iterable, Sequence
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData

from parcella.adapters.schema import ORIGINAL_ID
from parcella.adapters.scratch import needing_room
from parcella.core.arrays import stacked_rows

MANY_SPOTS = 2_000_000
TEXT = pa.large_string()


def joined_ids(
    parts: Sequence[AnnData], sections: Sequence[pd.Categorical]
) -> tuple[pd.Index, Any]:
    """Each spot's name, which ends in its section if any repeats, and the id that it came with."""
    n_spots = sum(part.n_obs for part in parts)
    join = _in_files if n_spots > MANY_SPOTS else lambda ids: pa.concat_arrays(list(ids))
    names: Iterable[pa.Array] = (_text(part.obs_names) for part in parts)
    if _repeat(parts, n_spots):
        joint = pa.scalar("_", TEXT)
        pairs = zip(names, sections, strict=True)
        names = (pc.binary_join_element_wise(own, _text(section), joint) for own, section in pairs)
    given = (_text(part.obs.get(ORIGINAL_ID, part.obs_names)) for part in parts)
    return pd.Index(pd.array(join(names), "str"), copy=False), pd.array(join(given), "str")


def _text(values: pd.Index | pd.Series | pd.Categorical) -> pa.Array:
    """In buffers of its own, which start at its first id."""
    text = pa.array(pd.Series(values).astype("str").fillna("nan"), TEXT)
    return pa.concat_arrays(pa.chunked_array(text).chunks)


def _repeat(parts: Sequence[AnnData], n_spots: int) -> bool:
    """By their hashes, which take a tenth of the room of a table of the ids."""
    each = (pd.util.hash_array(np.asarray(part.obs_names), categorize=False) for part in parts)
    hashes = stacked_rows(each, n_spots)
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())


def _in_files(parts: Iterable[pa.Array]) -> pa.Array:
    """One array, since Arrow joins the chunks of several whenever rows are taken."""
    with needing_room(), TemporaryFile() as ends, TemporaryFile() as letters:
        ends.write(bytes(8))
        for part in parts:
            _, offsets, own_letters = part.buffers()
            own_ends = np.frombuffer(offsets, np.int64)[1 : len(part) + 1]
            ends.write((own_ends + letters.tell()).data)
            letters.write(own_letters[: own_ends[-1]])
        length = ends.tell() // 8 - 1
        for file in ends, letters:
            file.flush()
        buffers = [pa.py_buffer(np.memmap(file, mode="r")) for file in (ends, letters)]
    return pa.LargeStringArray.from_buffers(length, *buffers)
