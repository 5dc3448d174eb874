"""From the counts of one or more sections to principal components, a block of spots at a time."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import row_totals
from parcella.features import selection
from parcella.features.reduction import principal_axes
from parcella.features.settings import Features
from parcella.features.signal import Strength
from parcella.features.standardise import Scaling, standardise, transform
from parcella.features.survey import Survey

# Of the genes that count as spatial, this share may be so by chance. Chosen for a chance pattern,
# such genes would draw domains in the shallowest part of a section.
FALSE_GENE_RATE = 0.15
FEWEST_GENES = 200


@dataclass(frozen=True)
class Calibration:
    """What puts the counts of a new section on the same footing as those of a study."""

    #: For every gene: its scaling, and its share of all counts.
    scaling: Scaling
    shares: Floats
    strength: Strength | None
    #: The mean that was taken from the features.
    centre: Floats
    #: A row for each platform: its depth, the packing of its spots, and its steps of diffusion.
    scales: Floats


@dataclass(frozen=True)
class Basis:
    """The chosen genes, and their loadings on each component."""

    genes: Ints
    loadings: Floats
    #: Results of format 1 have none.
    calibration: Calibration | None = None

    def among(self, known: Ints) -> "Basis":
        """For data that has only the `known` genes, which are in order and include the chosen."""
        own = self.calibration
        own = own and replace(own, scaling=own.scaling[known], shares=own.shares[known])
        return Basis(known.searchsorted(self.genes), self.loadings, own)


def fit_basis(survey: Survey, removed: Floats, settings: Features) -> tuple[Basis, Scaling]:
    """The basis once `removed` is taken from each batch, and each batch's scaling of its genes."""
    spatial = settings.selection == "spatial"
    genes = _choose(
        survey.score + survey.between(removed) if spatial else survey.score, survey, settings
    )
    scalings = survey.scaling[genes].corrected(survey.differences[:, genes], removed[:, genes])
    spots = [
        standardise(part.values[:, genes], part.baseline, scalings[part.batch], settings.clip)
        for part in survey.parts
    ]
    stacked = np.vstack([each.dense() for each in spots]) if spots[1:] else spots[0].dense()
    return Basis(genes, principal_axes(stacked, settings.n_components)), scalings


def project(
    counts: Matrix, batches: Ints, scalings: Scaling, basis: Basis, settings: Features
) -> tuple[Floats, Floats]:
    """Each spot's components, by the scaling of its batch, and its depth."""
    every_gene = len(basis.genes) == counts.n_genes

    def of_block(scaling: Scaling, block: Sparse) -> Floats:
        values, baseline = transform(block, settings)
        values = values if every_gene else values[:, basis.genes]
        components = standardise(values, baseline, scaling, settings.clip).project(basis.loadings)
        return np.column_stack([row_totals(block), components]).astype(np.float32, copy=False)

    both = np.empty((len(counts), 1 + basis.loadings.shape[1]), np.float32)
    for batch in np.flatnonzero(np.bincount(batches)):
        rows = np.flatnonzero(batches == batch)
        start = 0
        for block in counts[rows].map(partial(of_block, scalings[batch])):
            both[rows[start : (start := start + len(block))]] = block
    return both[:, 1:], both[:, 0]


def _choose(scores: Floats, survey: Survey, settings: Features) -> Ints:
    varying = survey.scaling.inverse_sd > 0
    if not varying.any():
        raise InputError("No gene varies between spots once their depth is allowed for.")
    usable = np.flatnonzero(varying & (survey.detected >= settings.min_spots))
    usable = usable if len(usable) > 1 else np.flatnonzero(varying)  # too few spots to ask that
    number = settings.n_genes
    if settings.selection == "spatial":
        spatial = selection.discoveries(scores[usable], FALSE_GENE_RATE)
        number = min(number, max(spatial, FEWEST_GENES))
    return np.sort(usable[np.argsort(-scores[usable], kind="stable")[:number]])
