"""Checked arrays from an AnnData. Nothing here changes the caller's data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.adapters.matrices import as_matrix
from parcella.adapters.schema import ALIGNED_KEY, ALIGNMENT, ORIGINAL_ID, SECTION_KEY, Alignment
from parcella.adapters.variables import indexed, symbols
from parcella.core.arrays import Floats, Ints
from parcella.core.categories import without_unused
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.features.values import Restored, restore

SINGLE_SECTION = "section"


def column(adata: AnnData, key: str) -> pd.Series:
    """A column of `obs`, or an error that lists those there are."""
    if key not in adata.obs:
        raise InputError(f"There is no column {key!r} in obs, which has {list(adata.obs)}.")
    return adata.obs[key]


def names(adata: AnnData, key: str) -> pd.Categorical:
    """A column of `obs` as text, in which 1 is the same as "1"."""
    given = pd.Categorical(column(adata, key))
    codes, distinct = pd.factorize(given.categories.map(str))
    new_codes = np.append(codes, -1).astype(given.codes.dtype)
    return pd.Categorical.from_codes(new_codes[given.codes], distinct)


def known_names(adata: AnnData, key: str) -> pd.Categorical:
    """As `names`, with a blank taken for a missing value."""
    found = names(adata, key)
    return found.remove_categories([name for name in found.categories if not name.strip()])


def original_ids(adata: AnnData) -> Any:
    """As the platform gave them: an array of Python's strings or, in a large study, Arrow's."""
    ids = adata.obs.get(ORIGINAL_ID, adata.obs_names).array
    return ids if isinstance(ids.dtype, pd.StringDtype) else np.asarray(ids, dtype=object)


def matrix(adata: AnnData, key: str) -> Floats:
    """An `obsm` entry as a dense (spots, values) array of finite numbers."""
    if key not in adata.obsm:
        raise InputError(f"There is no {key!r} in obsm, which has {list(adata.obsm)}.")
    stored = adata.obsm[key]
    try:
        values = np.asarray(stored.toarray() if sparse.issparse(stored) else stored)
        values = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"obsm[{key!r}] does not hold numbers.") from error
    values = values.reshape(adata.n_obs, -1)
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        bad = ~np.isfinite(values).all(axis=1)
        raise InputError(
            f"obsm[{key!r}] has NaN or infinite values for {bad.sum()} of {adata.n_obs} spots, "
            f"the first being {adata.obs_names[bad][0]!r}."
        )
    return values


def gene_columns(adata: AnnData, genes: str | Sequence[str]) -> Ints:
    """The columns of the genes, by name or else by symbol. One that repeats gives all of its."""
    wanted = [genes] if isinstance(genes, str) else list(genes)
    known = adata.var_names
    if not (named := pd.Index(wanted).isin(known)).all():
        known = known.where(known.isin(np.array(wanted)[named]), symbols(adata.var))
    columns, missing = known.get_indexer_non_unique(wanted)
    if len(missing):
        raise InputError(
            f"There is no gene {wanted[missing[0]]!r}; "
            f"the data's names are like {list(adata.var_names[:3])}."
        )
    return columns


def coordinates(adata: AnnData, spatial_key: str = "spatial") -> Floats:
    """The spots' positions: (spots, 2 or 3), x first."""
    if spatial_key not in adata.obsm:
        raise InputError(f"The coordinates are missing: there is no obsm[{spatial_key!r}].")
    positions = matrix(adata, spatial_key).astype(np.float64, copy=False)
    if positions.shape[1] not in (2, 3):
        raise InputError(
            f"Coordinates need 2 or 3 columns, but obsm[{spatial_key!r}] has {positions.shape[1]}."
        )
    return positions


def alignment_of(adata: AnnData, spatial_key: str = ALIGNED_KEY) -> Alignment | None:
    """The record of `align`, if that made these coordinates."""
    if spatial_key == ALIGNED_KEY and ALIGNED_KEY in adata.obsm:
        return Alignment.of(adata.uns.get(ALIGNMENT))
    return None


def unmoved_key(adata: AnnData, spatial_key: str, stitch: bool) -> str:
    """The coordinates that point into each section's image: not those moved to join them."""
    if alignment := alignment_of(adata, spatial_key):
        return alignment.spatial_key
    return "spatial" if stitch and "spatial" in adata.obsm else spatial_key


def sections(adata: AnnData, library_key: str | None = None) -> pd.Categorical:
    """Each spot's section: from `library_key`, else from `obs["section"]`, else one for all.

    A `library_key` that is False or empty also gives one for all.
    """
    if not library_key and (library_key is not None or SECTION_KEY not in adata.obs):
        return pd.Categorical.from_codes(np.zeros(adata.n_obs, np.int8), [SINGLE_SECTION])
    key = library_key or SECTION_KEY
    found = without_unused(names(adata, key))
    if missing := found.isna().sum():
        raise InputError(f"obs[{key!r}] names no section for {missing} spots.")
    return found


def layer_names(adata: AnnData) -> list[str]:
    """anndata also lists `X`, as the layer None."""
    return [name for name in adata.layers if name is not None]


def expression(adata: AnnData, layer: str | None = None) -> Matrix:
    """`X` or a layer as it is stored."""
    if layer is not None and layer not in adata.layers:
        raise InputError(f"There is no layer {layer!r}; the layers are {layer_names(adata)}.")
    stored, name = (adata.X, "X") if layer is None else (adata.layers[layer], f"Layer {layer!r}")
    if stored is None or adata.n_vars == 0:
        raise InputError("There are no counts: X is empty.")
    return as_matrix(stored, name)


def counts(adata: AnnData, layer: str | None = None, values: str | None = None) -> Matrix:
    """Expression on a linear scale, with a column for each of `var_names`."""
    return restored(adata, layer, values).linear


def restored(adata: AnnData, layer: str | None = None, values: str | None = None) -> Restored:
    """`X` or a layer with its logarithm and normalising undone; `values` may state what it holds.

    Scaling cannot be undone, so for a scaled `X` the counts come from the layer "counts" or `.raw`.
    """
    noted = _noted_logarithm(adata) if layer is None else None
    if found := restore(expression(adata, layer), values, noted):
        return found
    if layer is None and "counts" in adata.layers:
        return _instead_of_x(restored(adata, "counts"), "the layer 'counts'")
    if (
        layer is None
        and adata.raw is not None
        and (genes := indexed(adata.raw.var).index).is_unique
    ):
        columns = genes.get_indexer(adata.var_names)
        if (columns >= 0).all() and (raw := restore(as_matrix(adata.raw.X, ".raw"), None, noted)):
            return _instead_of_x(replace(raw, linear=raw.linear.genes(columns)), ".raw")
    raise ScaledValuesError(
        "The values are scaled, and neither the layer 'counts' nor .raw holds their counts. "
        "Name the layer that does."
    )


class ScaledValuesError(InputError):
    """Only centred values are at hand: enough to find domains, not to test genes."""


def _noted_logarithm(adata: AnnData) -> float | None:
    """The natural logarithm of the base that `scanpy.pp.log1p` recorded."""
    note = adata.uns.get("log1p")
    return float(np.log(note.get("base") or np.e)) if isinstance(note, Mapping) else None


def _instead_of_x(found: Restored, source: str) -> Restored:
    return replace(found, undone=f"X is scaled, so {source} is read. {found.undone or ''}".strip())
