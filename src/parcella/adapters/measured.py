"""Read back which genes each section measured."""

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.schema import MEASURED_KEY, SECTION_KEY
from parcella.core.arrays import Mask
from parcella.core.errors import InputError
from parcella.core.panels import Panels


def stored_panels(adata: AnnData) -> Panels:
    """Each spot's panel. Without the table that `read` leaves, all genes were measured."""
    table = adata.varm.get(MEASURED_KEY)
    if not isinstance(table, pd.DataFrame):
        return Panels.complete(adata.n_obs, adata.n_vars)
    sections = inputs.sections(adata)
    if len(unknown := sections.categories.difference(table.columns)):
        raise InputError(
            f"varm[{MEASURED_KEY!r}] does not say which genes section {unknown[0]!r} measured. "
            f"Its columns must have the names in obs[{SECTION_KEY!r}]."
        )
    genes = table[sections.categories].to_numpy(bool).T
    codes, _ = pd.factorize(np.array([np.packbits(row).tobytes() for row in genes], object))
    return Panels(codes[sections.codes], genes[np.unique(codes, return_index=True)[1]])


def measured_everywhere(adata: AnnData) -> Mask:
    """The genes that every section measured."""
    return stored_panels(adata).common
