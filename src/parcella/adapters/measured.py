"""Which genes each section measured: as `read` recorded it, or as the counts show."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import absent_genes, inputs
from parcella.adapters.schema import ABSENT_GENES, JUDGED_BY, MEASURED_KEY, SECTION_KEY
from parcella.adapters.variables import is_gene
from parcella.core.arrays import Ints
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.panels import Panels, detections, distinct_rows
from parcella.graphs.neighbours import rows_by_group

RUNS, RUN_SPOTS = 8, 64
FEWEST_SHARED = 10
OVERRULING = f'set uns["{ABSENT_GENES}"] = "{{0}}" (--absent-genes {{0}})'


@dataclass(frozen=True)
class Measured:
    panels: Panels
    inferred: Sequence[str] = ()
    #: If the counts were judged: the column that names the sections, and the table for `varm`.
    judged_by: str | None = None
    table: pd.DataFrame | None = None

    def store(self, adata: AnnData) -> None:
        """Keep the judgement in place of an earlier one, for the analyses."""
        if adata.uns.pop(JUDGED_BY, None):
            adata.varm.pop(MEASURED_KEY, None)
        if self.judged_by:
            adata.uns[JUDGED_BY] = self.judged_by
        if self.table is not None:
            adata.varm[MEASURED_KEY] = self.table


def measured_genes(
    adata: AnnData, counts: Matrix | None, sections: pd.Categorical, library_key: str | None
) -> Measured:
    """The record that `read` left or, for sections that were joined elsewhere, a judgement.

    That is by `counts`, or else by `X`.
    """
    absent_genes.require_meaning(stated := adata.uns.get(ABSENT_GENES))
    if _is_tabled(adata) and JUDGED_BY not in adata.uns:
        return Measured(stored_panels(adata))
    complete = Measured(Panels.complete(adata.n_obs, adata.n_vars))
    if stated == "zero" or len(sections.categories) < 2:
        return complete
    try:
        counts = counts or inputs.counts(adata)
    except InputError:  # there is no X, or it is scaled
        return complete
    complete = replace(complete, judged_by=library_key or SECTION_KEY)
    groups = rows_by_group(sections.codes)
    glances = (_glance(counts, rows) for rows in groups)
    if not (stated or absent_genes.were_filled_in(absent_genes.sightings(glances))):
        return complete
    seen = absent_genes.sightings(detections(counts[rows]) for rows in groups)
    listed = seen.astype(bool).toarray()
    # Neither an empty section nor a gene that no section saw tells of a panel.
    listed |= ~listed.any(axis=0) | ~listed.any(axis=1, keepdims=True)
    zero = np.zeros(len(groups), bool)
    if not stated:
        known = seen.sum(axis=0) > 0
        zero = absent_genes.left_out_as_undetected(listed[:, known], seen[:, known])
    measured = listed | zero[:, None]
    shared = measured.all(axis=0)
    if shared.all() or (not stated and shared[known].sum() < FEWEST_SHARED):
        return complete
    names = sections.categories
    said = absent_genes.on_absent_genes(names, listed, zero, None if stated else OVERRULING)
    table = pd.DataFrame(measured.T, adata.var_names, names)
    return replace(complete, panels=_panels(measured, sections), inferred=said, table=table)


def stored_panels(adata: AnnData) -> Panels:
    """Each spot's panel. Where neither `read` nor a run has left a record, the counts are judged.

    A section that was renamed since has the genes of all panels, and those that it has counts of.
    """
    judged_by = adata.uns.get(JUDGED_BY)
    if adata.uns.get(ABSENT_GENES) == "zero" or (judged_by and not _is_tabled(adata)):
        return Panels.complete(adata.n_obs, adata.n_vars)
    sections = inputs.sections(adata, judged_by if judged_by in adata.obs else None)
    if not _is_tabled(adata):
        found = measured_genes(adata, None, sections, None)
        for sentence in found.inferred:
            logging.getLogger("parcella").info("%s", sentence)
        return found.panels
    table = adata.varm[MEASURED_KEY]
    genes = table.reindex(columns=sections.categories, fill_value=False).to_numpy(bool).T.copy()
    if (renamed := ~sections.categories.isin(table.columns)).any():
        values, common = inputs.expression(adata), table.all(axis=1).to_numpy()
        for code in np.flatnonzero(renamed):
            genes[code] = common | (detections(values[sections.codes == code]) > 0)
    return _panels(genes, sections)


def gene_panels(adata: AnnData) -> Panels:
    """As `stored_panels`, without the control probes, which no analysis lists."""
    panels = stored_panels(adata)
    return replace(panels, genes=panels.genes & is_gene(adata.var))


def _glance(counts: Matrix, rows: Ints) -> Ints:
    """The detections in runs of spots from all over a section, which a file gives quickly."""
    runs = [rows]
    if len(rows) > 2 * RUNS * RUN_SPOTS:
        runs = [part[:RUN_SPOTS] for part in np.array_split(rows, RUNS)]
    runs = runs if counts.on_disk else [np.concatenate(runs)]
    return np.sum([detections(counts[run]) for run in runs], axis=0)


def _is_tabled(adata: AnnData) -> bool:
    return isinstance(adata.varm.get(MEASURED_KEY), pd.DataFrame)


def _panels(genes: np.ndarray, sections: pd.Categorical) -> Panels:
    codes, distinct = distinct_rows(genes)
    return Panels(codes[sections.codes], distinct)
