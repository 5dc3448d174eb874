"""From the counts of one or more sections to principal components, a block of spots at a time."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Sparse, blocks, is_identity
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix, shared_out
from parcella.core.sparse_rows import row_totals
from parcella.core.threads import threaded
from parcella.features import selection
from parcella.features.reduction import principal_axes
from parcella.features.settings import Features
from parcella.features.signal import Strength
from parcella.features.standardise import Scaling, standardise, transform
from parcella.features.survey import BLOCK_VALUES, SampledBatch, Survey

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

    def among(self, known: Ints) -> Basis:
        """For data that has only the `known` genes, which are in order and include the chosen."""
        own = self.calibration
        own = own and replace(own, scaling=own.scaling[known], shares=own.shares[known])
        return Basis(known.searchsorted(self.genes), self.loadings, own)


def fit_basis(survey: Survey, removed: Floats, settings: Features) -> tuple[Basis, Scaling, Floats]:
    """The basis once `removed` is taken from each batch, each batch's scaling of its genes, and
    the standardised spots that it was fitted to."""
    spatial = settings.selection == "spatial"
    genes = _choose(
        survey.score + survey.between(removed) if spatial else survey.score, survey, settings
    )
    scalings = survey.scaling[genes].corrected(survey.differences[:, genes], removed[:, genes])
    ends = np.cumsum([part.counts.shape[0] for part in survey.parts])
    stacked = np.empty((ends[-1], len(genes)), np.float32)

    def fill(job: tuple[SampledBatch, slice, Floats]) -> None:
        part, rows, target = job
        (values, baseline), scaling = transform(part.counts[rows], settings), scalings[part.batch]
        np.multiply(_chosen(values, genes).toarray()[:, :-1], scaling.inverse_sd, out=target)
        target -= baseline[:, None] * scaling.levels
        if settings.clip is not None:
            np.minimum(target, settings.clip, out=target)

    jobs = [
        (part, rows, own[rows])
        for part, own in zip(survey.parts, np.split(stacked, ends[:-1]), strict=True)
        for rows in blocks(len(own), BLOCK_VALUES // len(genes) + 1)
    ]
    threaded(fill, jobs)
    return Basis(genes, principal_axes(stacked, settings.n_components)), scalings, stacked


def project(
    counts: Matrix, batches: Ints, scalings: Scaling, basis: Basis, settings: Features
) -> tuple[Floats, Floats]:
    """Each spot's components, by the scaling of its batch, and its depth."""
    loadings = np.pad(basis.loadings, ((0, 1), (0, 0)))

    def of_block(scaling: Scaling, block: Sparse) -> Floats:
        values, baseline = transform(block, settings)
        expression = standardise(_chosen(values, basis.genes), baseline, scaling, settings.clip)
        return np.column_stack([row_totals(block), expression.project(loadings)])

    both = np.empty((len(counts), 1 + basis.loadings.shape[1]), np.float32)
    with shared_out(counts) as counts:
        for batch in np.flatnonzero(np.bincount(batches)):
            rows, start, own = np.flatnonzero(batches == batch), 0, scalings[batch]
            padded = Scaling(np.pad(own.centre, (0, 1)), np.pad(own.inverse_sd, (0, 1)))
            for block in counts[rows].map(partial(of_block, padded)):
                both[rows[start : (start := start + len(block))]] = block
    return both[:, 1:], both[:, 0]


def _chosen(values: Sparse, genes: Ints) -> Sparse:
    """The columns of the genes, and a last one with all others: dropping those takes longer."""
    columns = values.indices
    if not is_identity(genes, values.shape[1]):
        places = np.full(values.shape[1], len(genes), columns.dtype)
        places[genes] = np.arange(len(genes))
        columns = places.take(columns)
    shape = values.shape[0], len(genes) + 1
    return sparse.csr_array((values.data, columns, values.indptr), shape)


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
