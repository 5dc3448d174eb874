"""The arrays that `find_domains` works on, taken from an AnnData and checked."""

import hashlib
from collections.abc import Iterable, Mapping
from importlib.metadata import version

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.core.arrays import Floats, Ints, is_identity
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.progress import step
from parcella.core.shards import Shards
from parcella.core.study import Study
from parcella.core.threads import threaded
from parcella.core.workers import Cluster
from parcella.graphs.neighbours import rows_by_group

FEWEST_SPOTS = 3


def checked_seed(random_state: object) -> int:
    if not isinstance(random_state, int | np.integer) or not 0 <= random_state < 2**32:
        raise InputError(f"random_state must be a whole number from 0, not {random_state!r}.")
    return int(random_state)


def kept_rows(adata: AnnData, mask: str | None) -> Ints:
    """The rows that the mask keeps."""
    if adata.isbacked and adata.is_view:
        raise InputError("A subset of a backed AnnData cannot take results: pass copy=True.")
    rows = np.arange(adata.n_obs)
    if mask is not None:
        keep = inputs.column(adata, mask)
        if not keep.isin([True, False]).all():
            raise InputError(f"The mask obs[{mask!r}] must be True (keep) or False for every spot.")
        rows = rows[keep.to_numpy(bool)]
    if len(rows) < FEWEST_SPOTS:
        where = "there are" if mask is None else f"the mask obs[{mask!r}] keeps"
        raise InputError(f"Domains need at least {FEWEST_SPOTS} spots, and {where} {len(rows)}.")
    return rows


def measured_values(adata: AnnData, layer: str | None, use_rep: str | None) -> Matrix | Floats:
    """Counts, or features that are ready: `use_rep`, or values that were already scaled."""
    if use_rep is not None:
        if layer is not None:
            raise InputError("Give a layer or use_rep, not both.")
        return inputs.matrix(adata, use_rep)
    ready = [key for key in adata.obsm if key.startswith("X_")]
    if ready and layer is None and (adata.X is None or adata.n_vars == 0):
        raise InputError(f"There are no counts: X is empty. Name one of {ready} with use_rep.")
    if adata.n_vars == 1:
        raise InputError("Domains need at least 2 genes, and there is 1.")
    try:
        return inputs.counts(adata, layer)
    except inputs.ScaledValuesError:
        return inputs.expression(adata, layer).read().toarray()


def assemble(
    values: Matrix | Floats,
    points: Floats,
    sections: pd.Categorical,
    views: Mapping[str, Floats],
    rows: Ints,
    *,
    stitch: bool,
    cluster: Cluster | None,
) -> Study:
    """The study of the kept rows."""
    frames = framed(rows, sections, stitch)
    names = [f" of section {sections[frame[0]]!r}" if frames[1:] else "" for frame in frames]
    places = Shards.of([_taken(points, frame) for frame in frames], cluster)
    for which, own in zip(names, places.parts, strict=True):
        if len(own) > 1 and (own == own[0]).all():
            raise InputError(f"All spots{which} lie at one point: check the coordinates.")
    rows = np.concatenate(frames)
    measured: Shards[Matrix] | Floats
    if isinstance(values, Matrix):
        with step("Checking the counts"):
            measured = places.holding([values[frame] for frame in frames]).placed()
            digests = measured.map(_digest_of_counts).gather()
        if "" in digests:
            raise InputError(f"The spots{names[digests.index('')]} have no counts.")
    else:
        measured = _taken(values, rows)
        digests = [_digest([measured])]
    codes, views = sections.codes[rows], {name: _taken(view, rows) for name, view in views.items()}
    digests.append(_digest([*places.parts, codes, *views.values()]))
    return Study(measured, places, codes, views, rows, repr([*digests, *views]))


def framed(rows: Ints, sections: pd.Categorical, stitch: bool) -> list[Ints]:
    """The given rows of each frame."""
    return [rows] if stitch else [rows[own] for own in rows_by_group(sections.codes[rows])]


def fingerprint(study: Study, *settings: object) -> str:
    """Equal for two runs only if they would compute the same embedding."""
    return hashlib.sha256(repr([version("parcella"), study.digest, *settings]).encode()).hexdigest()


def _taken(values: Floats, rows: Ints) -> Floats:
    return values if is_identity(rows, len(values)) else values[rows]


def _digest(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _digest_of_counts(counts: Matrix) -> str:
    """The same however they are stored or cut into blocks, and empty if there are none."""
    digests, stored = [hashlib.sha256() for _ in range(3)], 0
    for block in counts.map(lambda block: block):
        lengths, stored = np.diff(block.indptr).astype(np.int32), stored + block.nnz
        arrays = block.data, block.indices.astype(np.int32, copy=False), lengths
        threaded(lambda pair: pair[0].update(pair[1]), list(zip(digests, arrays, strict=True)))
    return "".join(digest.hexdigest() for digest in digests) if stored else ""
