"""The cell types' shares as values that a map can be coloured by."""

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from parcella.adapters.schema import CellTypeKeys
from parcella.core.errors import InputError
from parcella.pl.measures import Measure, colour_range

# So that a type that is next to absent looks it, a map's colours reach at least this far.
LEAST_TOP_PERCENT = 20.0


def type_measures(
    adata: AnnData, key: str, types: Sequence[str] | None, most: int
) -> list[Measure]:
    """Those of some types or, by default, of the commonest and of the unexplained counts."""
    keys = CellTypeKeys.of(key)
    if not isinstance(shares := adata.obsm.get(keys.shares), pd.DataFrame):
        raise InputError(f"There is no table obsm[{key!r}]: run parcella.deconvolve first.")
    if unknown := [name for name in types or () if name not in shares]:
        raise InputError(f"There is no cell type {unknown[0]!r}; the types are {list(shares)}.")
    shown = {name: shares[name] for name in types or shares.mean().nlargest(most).index}
    maps = [_in_percent(str(name), "%", values) for name, values in shown.items()]
    if not types and keys.unexplained in adata.obs:
        maps.append(_in_percent("Unexplained", "% of counts", adata.obs[keys.unexplained]))
    return maps


def _in_percent(name: str, unit: str, shares: pd.Series) -> Measure:
    values = 100 * shares.to_numpy(float)
    return Measure(name, unit, values, (0, max(colour_range(values)[1], LEAST_TOP_PERCENT)))
