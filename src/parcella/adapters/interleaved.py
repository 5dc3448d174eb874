"""Whether groups of cells that overlap even within a section are sections all the same."""

import numpy as np
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.groupings import Grouping
from parcella.core.arrays import Floats, Ints
from parcella.core.sparse_rows import row_totals, scale_rows
from parcella.graphs.overlap import Neighbourhood

COMPARED_GENES = 200


def interleave(adata: AnnData, near: Neighbourhood, grouping: Grouping, groups: Ints) -> bool:
    """Cell types pass through each other too, and differ, so the column must be a likely one."""
    if not (grouping.is_likely and near.pass_through(groups)):
        return False
    # Merging leaves each section's rows together, and chance does not.
    if grouping.is_declared or np.count_nonzero(np.diff(groups)) == groups.max():
        return True
    profiles = _profiles(adata, near.rows)
    return profiles is not None and near.hold_other_tissue(groups, profiles)


def _profiles(adata: AnnData, rows: Ints) -> Floats | None:
    """The roots of the shares of the most variable genes or, without counts, ready features."""
    if (adata.X is None and not inputs.layer_names(adata)) or not adata.n_vars:
        ready = [key for key in adata.obsm if key.startswith("X_")]
        return inputs.matrix(adata, ready[0])[rows] if ready else None
    layer = inputs.layer_names(adata)[0] if adata.X is None else None
    values = inputs.expression(adata, layer)[rows].read()
    if values.data.min(initial=0) >= 0:
        values = scale_rows(values, 1 / row_totals(values).clip(1e-12)).sqrt()
    spreads = values.power(2).mean(axis=0) - values.mean(axis=0) ** 2
    return values[:, np.argsort(spreads)[-COMPARED_GENES:]].toarray()
