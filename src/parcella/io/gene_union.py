"""Put the counts of several files on the union of their genes, and record what each measured."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.adapters import inputs
from parcella.adapters.absent_genes import (
    AbsentGenes,
    left_out_as_undetected,
    on_absent_genes,
    sightings,
)
from parcella.adapters.matrices import streamed
from parcella.adapters.measured import FEWEST_SHARED, stored_panels
from parcella.adapters.schema import ABSENT_GENES, MEASURED_KEY
from parcella.core.arrays import Ints, Mask, Sparse, is_identity
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.panels import detections
from parcella.io.assemble import state, with_unique_names
from parcella.io.files import naming
from parcella.io.gene_matching import match_genes, too_few_shared

OVERRULING = 'read with absent_genes="{0}" (--absent-genes {0})'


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
        values[None], undone = _values(files, None, restore)
        for sentence, names in undone.items():
            state(adata, f"In {shorten(', '.join(names), 200)}: {sentence}")
        adata.X = _stacked(values[None], selections)
    for layer in layers:
        try:
            values[layer], _ = _values(files, layer, restore)
        except InputError as error:
            state(adata, f"The layer {layer!r} is left out. {error}", logging.WARNING)
        else:
            adata.layers[layer] = _stacked(values[layer], selections)

    listed = np.array([np.bincount(own.indices, minlength=len(var)) > 0 for own in selections])
    zero = np.full(len(files), absent_genes == "zero")
    if absent_genes == "zero":
        adata.uns[ABSENT_GENES] = absent_genes
    if absent_genes is None and values and not listed.all():
        pairs = zip(next(iter(values.values())), selections, strict=True)
        seen = sightings(detections(counts) @ selection for counts, selection in pairs)
        zero = left_out_as_undetected(listed, seen)
    for sentence in on_absent_genes(files, listed, zero, None if absent_genes else OVERRULING):
        state(adata, sentence)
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
    files: Mapping[str, AnnData], layer: str | None, restore: bool
) -> tuple[list[Matrix], dict[str, list[str]]]:
    """Each file's counts, as one may be logged and the next not, and what was undone in which."""
    values, scaled, undone = [], [], defaultdict(list)
    for name, part in files.items():
        with naming(name):
            try:
                found = inputs.restored(part, layer) if restore else None
            except inputs.ScaledValuesError:
                found = None
                scaled.append(name)
            values.append(found.linear if found else inputs.expression(part, layer))
        if found and found.undone:
            undone[found.undone].append(name)
    if 0 < len(scaled) < len(files):
        raise InputError(f"The values of {scaled} are scaled, but the other sections have counts.")
    return values, undone


def _selected(selection: Sparse, block: Sparse) -> Sparse:
    """Renumbering, then sorting by way of the columns, is several times faster than a product."""
    shape = block.shape[0], selection.shape[1]
    moved = sparse.csr_array((block.data, selection.indices[block.indices], block.indptr), shape)
    if (np.diff(selection.indices) > 0).all():
        return moved
    moved = moved.tocsc().tocsr()
    moved.sum_duplicates()
    return moved


def _stacked(values: list[Matrix], selections: list[Sparse]) -> Any:
    blocks = []
    for own, selection in zip(values, selections, strict=True):
        n_genes = selection.shape[1]
        in_place = is_identity(selection.indices, n_genes)
        blocks.append(own if in_place else own.then(partial(_selected, selection), n_genes))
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
