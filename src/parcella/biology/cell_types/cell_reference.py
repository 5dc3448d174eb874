"""A reference of cell types, on the genes that it shares with the tissue."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.adapters import inputs
from parcella.adapters.variables import is_gene, symbols
from parcella.biology.cell_types.profiles import Profiles
from parcella.core.arrays import Floats, Ints, Mask, Sparse, sample_rows
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals
from parcella.features.count_units import spread_of_totals
from parcella.features.values import NORMALISED_SPREAD
from parcella.io.gene_matching import FEWEST_SHARED, match_genes

MOST_TYPES = 500
FEW_CELLS = 5
JUDGED_CELLS = 500
# The depth of the cells that are drawn from a table of means, which has none to show.
DRAWN_COUNTS, DRAWN_CELLS = 2000, 200


@dataclass(frozen=True)
class CellReference:
    """Labelled cells or, without `types`, a row of means for each name."""

    names: list[str]
    values: Matrix
    types: Ints | None

    @cached_property
    def profiles(self) -> Profiles:
        if self.types is None:
            return Profiles.of_means(self.values.read().toarray().astype(float))
        return Profiles.of_cells(self.values, self.types)

    def examples(
        self, genes: Ints, factors: Floats, per_type: int, rng: np.random.Generator
    ) -> tuple[Sparse, Ints]:
        """Some cells of each type, with these genes times their factors, and their types."""
        if self.types is None:
            means = self.profiles.means[:, genes] * factors
            types = np.repeat(np.arange(len(means)), min(per_type, DRAWN_CELLS))
            drawn = rng.poisson(means[types] * (DRAWN_COUNTS / means.sum(axis=1).mean()))
            return sparse.csr_array(drawn.astype(np.float32)), types
        members = [np.flatnonzero(self.types == code) for code in range(len(self.names))]
        rows = np.sort(np.concatenate([m[sample_rows(len(m), per_type, rng)] for m in members]))
        cells = self.values[rows].genes(genes).read()
        return cells @ sparse.diags_array(factors.astype(np.float32), format="csr"), self.types[
            rows
        ]


def matched(
    counts: Matrix, var: pd.DataFrame, usable: Mask, given: AnnData, labels: str | None
) -> tuple[Matrix, CellReference, list[str]]:
    """The tissue's counts and the reference on the genes of both, and what the user should know.

    Without `labels`, the reference has a row of means for each type.
    """
    values, notes = _values(given, labels)
    if (
        spread_of_totals(values[np.arange(min(len(values), JUDGED_CELLS))].read())
        < NORMALISED_SPREAD
    ):
        notes.append(
            "All rows of the reference have one total, which hides the cells' sizes, so the "
            "results are shares of RNA rather than of cells."
        )
    own, theirs = _shared_genes(var, usable, given.var, notes)
    values = values.then(partial(_mapped, theirs), theirs.shape[1])
    listed = (
        inputs.known_names(given, labels)
        if labels
        else pd.Categorical(given.obs_names, given.obs_names)
    )
    kept = (listed.codes >= 0) & (values.by_spot(row_totals) > 0)
    types = listed[kept].remove_unused_categories()
    if lost := list(listed.remove_unused_categories().categories.difference(types.categories)):
        notes.append(f"Left out, as they have no counts of the tissue's genes: {', '.join(lost)}.")
    if not 2 <= (n_types := len(types.categories)) <= MOST_TYPES:
        hint = "" if labels else " If this is a table of cells, give their labels."
        raise InputError(
            f"A reference needs 2 to {MOST_TYPES} cell types, and has {n_types:,}.{hint}"
        )
    codes = types.codes.astype(np.intp)
    if labels and (few := types.value_counts().loc[lambda n: n < FEW_CELLS]).any():
        named = ", ".join(f"{name} ({n})" for name, n in few.items())
        notes.append(f"These types have so few cells that their shares are rough: {named}.")
    reference = CellReference(list(types.categories), values[kept], codes if labels else None)
    return counts.then(partial(_mapped, own), own.shape[1]), reference, notes


def _values(given: AnnData, labels: str | None) -> tuple[Matrix, list[str]]:
    if labels is None:
        return inputs.expression(given), []
    if labels not in given.obs:
        raise InputError(
            f"The reference has no column {labels!r} of cell types, only {list(given.obs)}."
        )
    try:
        # Beside a normalised X, the layer still has what only counts show: the cells' sizes.
        found = inputs.restored(given, "counts" if "counts" in given.layers else None)
    except inputs.ScaledValuesError as error:
        raise InputError(
            "The reference has no counts: its values are scaled, and neither the layer 'counts' "
            "nor .raw holds them."
        ) from error
    except InputError as error:
        raise InputError(f"The reference cannot be used. {error}") from error
    if found.linear.n_values == 0:
        raise InputError("The reference has no counts: all its values are zero.")
    return found.counts, [f"In the reference: {found.decision}"] if found.decision else []


def _shared_genes(
    var: pd.DataFrame, usable: Mask, theirs: pd.DataFrame, notes: list[str]
) -> tuple[Sparse, Sparse]:
    """For the tissue and the reference, a matrix from its columns to the shared genes."""
    names = symbols(var), symbols(theirs)
    try:
        _, (own, other) = match_genes({"tissue": var, "reference": theirs})
        shared = np.flatnonzero((usable @ own > 0) & (is_gene(theirs) @ other > 0))
    except InputError:
        shared = np.flatnonzero(names[0].unique().isin(names[1]))[: FEWEST_SHARED - 1]
    if len(shared) < FEWEST_SHARED:
        raise InputError(
            f"The reference shares too few genes with the tissue ({len(shared)}): it names them "
            f"like {list(names[1][:3])}, the tissue like {list(names[0][:3])}. Is it of another "
            "species?"
        )
    own, other = own[:, shared], other[:, shared]
    spelled = [
        each[side.T.tocsr().argmax(axis=1)] for each, side in zip(names, (own, other), strict=True)
    ]
    recased = (spelled[0] != spelled[1]) & (spelled[0].str.upper() == spelled[1].str.upper())
    if recased.mean() > 0.5:
        notes.append(
            f"The reference seems to be of another species: it writes {spelled[1][recased][0]} for "
            f"{spelled[0][recased][0]}. Genes of the same name were taken for the same gene."
        )
    return own, other


def _mapped(columns: Sparse, block: Sparse) -> Sparse:
    return block @ columns
