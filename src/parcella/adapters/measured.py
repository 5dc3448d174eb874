"""Read back which genes each section measured."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.schema import MEASURED_KEY
from parcella.adapters.variables import is_gene
from parcella.core.panels import Panels, detections, distinct_rows


def stored_panels(adata: AnnData) -> Panels:
    """Each spot's panel. Without the table that `read` leaves, all genes were measured.

    A section that was renamed since has the genes of all panels, and those that it has counts of.
    """
    table = adata.varm.get(MEASURED_KEY)
    if not isinstance(table, pd.DataFrame):
        return Panels.complete(adata.n_obs, adata.n_vars)
    sections = inputs.sections(adata)
    genes = table.reindex(columns=sections.categories, fill_value=False).to_numpy(bool).T.copy()
    if (renamed := ~sections.categories.isin(table.columns)).any():
        values, common = inputs.expression(adata), table.all(axis=1).to_numpy()
        for code in np.flatnonzero(renamed):
            genes[code] = common | (detections(values[sections.codes == code]) > 0)
    codes, distinct = distinct_rows(genes)
    return Panels(codes[sections.codes], distinct)


def gene_panels(adata: AnnData) -> Panels:
    """As `stored_panels`, without the control probes, which no analysis lists."""
    panels = stored_panels(adata)
    return replace(panels, genes=panels.genes & is_gene(adata.var))
