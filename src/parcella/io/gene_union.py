"""Put the counts of several files on the union of their genes, and record what each measured."""

import logging
from collections.abc import Mapping
from functools import partial
from textwrap import shorten
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.adapters import inputs
from parcella.adapters.matrices import streamed
from parcella.adapters.measured import stored_panels
from parcella.adapters.schema import MEASURED_KEY, READ_INFERRED
from parcella.core.arrays import Ints, Mask, Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.panels import detections
from parcella.io.absent_genes import left_out_as_undetected
from parcella.io.assemble import with_unique_names
from parcella.io.files import naming
from parcella.io.gene_matching import FEWEST_SHARED, match_genes, too_few_shared

log = logging.getLogger("parcella")

AbsentGenes = Literal["zero", "missing"]
MEANINGS = {
    "zero": "They count as zeros there",
    "missing": "They count as not measured there, so they are tested in the other sections only "
    "and are not used to find domains",
}
EVIDENCE = {
    "zero": "because they are nearly all too rare elsewhere to be expected",
    "missing": "because the counts do not show that they were left out as undetected",
}


def on_all_genes(
    files: Mapping[str, AnnData], obs: pd.DataFrame, absent_genes: AbsentGenes | None, restore: bool
) -> AnnData:
    """`X` and the layers that all files have. `obs` lists the files' spots in order."""
    parts = list(files.values())
    var, selections = match_genes({name: part.var for name, part in files.items()})
    adata = AnnData(obs=obs, var=with_unique_names(var))
    layers = [n for n in inputs.layer_names(parts[0]) if all(n in part.layers for part in parts)]
    values: dict[str | None, list[Matrix]] = {}
    if all(part.X is not None for part in parts):
        values[None] = _values(files, None, selections, restore)
        adata.X = _stacked(values[None])
    for layer in layers:
        try:
            values[layer] = _values(files, layer, selections, restore)
        except InputError as error:
            log.warning("The layer %r is left out. %s", layer, error)
        else:
            adata.layers[layer] = _stacked(values[layer])

    listed = np.array([np.bincount(own.indices, minlength=len(var)) > 0 for own in selections])
    zero = np.full(len(files), absent_genes == "zero")
    if absent_genes is None and values and not listed.all():
        counts = next(iter(values.values()))
        zero = left_out_as_undetected(listed, lambda file: detections(counts[file]))
    if sentences := _sentences(np.array(list(files)), listed, zero, inferred=absent_genes is None):
        adata.uns[READ_INFERRED] = sentences
    table = _measured(parts, selections, listed | zero[:, None], inputs.sections(adata))
    if not (common := table.all(axis=1)).all():
        if common.sum() < min(FEWEST_SHARED, table.sum().min()):
            fewest = table.sum().idxmin()
            other = table[table[fewest]].sum().idxmin()
            pair = {name: adata.var_names[table[name]] for name in (fewest, other)}
            raise too_few_shared(common.sum(), pair)
        adata.varm[MEASURED_KEY] = table.set_axis(adata.var_names)
    return adata


def _values(
    files: Mapping[str, AnnData], layer: str | None, selections: list[Sparse], restore: bool
) -> list[Matrix]:
    """Each file is brought back to counts first: one may be logged and the next not."""
    blocks, scaled = [], []
    for (name, part), selection in zip(files.items(), selections, strict=True):
        with naming(name):
            try:
                values = (inputs.counts if restore else inputs.expression)(part, layer)
            except inputs.ScaledValuesError:
                values = inputs.expression(part, layer)
                scaled.append(name)
        unchanged = np.array_equal(selection.indices, np.arange(selection.shape[1]))
        selected = values.then(partial(_selected, selection), selection.shape[1])
        blocks.append(values if unchanged else selected)
    if 0 < len(scaled) < len(files):
        raise InputError(f"The values of {scaled} are scaled, but the other sections have counts.")
    return blocks


def _selected(selection: Sparse, block: Sparse) -> Sparse:
    """Renumbering, then sorting by way of the columns, is several times faster than a product."""
    shape = block.shape[0], selection.shape[1]
    moved = sparse.csr_array((block.data, selection.indices[block.indices], block.indptr), shape)
    if (np.diff(selection.indices) > 0).all():
        return moved
    moved = moved.tocsc().tocsr()
    moved.sum_duplicates()
    return moved


def _stacked(blocks: list[Matrix]) -> Any:
    counts = Matrix.stack(blocks)
    return streamed(counts) if counts.on_disk else sparse.csr_matrix(counts.read())


def _measured(
    parts: list[AnnData], selections: list[Sparse], of_file: Mask, sections: pd.Categorical
) -> pd.DataFrame:
    """Genes × sections. What a file that was joined before had missing stays missing."""
    table, start = np.ones((len(sections.categories), of_file.shape[1]), bool), 0
    for part, selection, measured in zip(parts, selections, of_file, strict=True):
        panels = stored_panels(part)
        codes: Ints = sections.codes[start : start + part.n_obs]
        for code, spot in zip(*np.unique(codes, return_index=True), strict=True):
            table[code] = measured
            table[code, selection.indices] = False
            table[code, selection.indices[panels.genes[panels.of_spot[spot]]]] = True
        start += part.n_obs
    return pd.DataFrame(table.T, columns=sections.categories)


def _sentences(names: np.ndarray, listed: Mask, zero: Mask, *, inferred: bool) -> list[str]:
    sentences = []
    for kind, other, chosen in ("zero", "missing", zero), ("missing", "zero", ~zero):
        if (chosen := chosen & ~listed.all(axis=1)).any():
            why = f'{EVIDENCE[kind]}. If that is wrong, read with absent_genes="{other}"'
            sentences.append(
                f"{(~listed[chosen].all(axis=0)).sum():,} of {listed.shape[1]:,} genes are absent "
                f"from one or more of the files {shorten(', '.join(names[chosen]), 100)}. "
                f"{MEANINGS[kind]}, {why if inferred else 'as asked'}."
            )
            log.info("%s", sentences[-1])
    return sentences
