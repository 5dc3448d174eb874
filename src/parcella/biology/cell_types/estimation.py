"""From counts and a reference's profiles to each spot's cell types."""

from dataclasses import dataclass

import numpy as np

from parcella.biology.cell_types import borrowing, misfit, single_cells
from parcella.biology.cell_types.cell_reference import CellReference
from parcella.biology.cell_types.mixing import unmix
from parcella.biology.cell_types.tissue_model import TissueModel
from parcella.biology.groups import row_shares
from parcella.core.arrays import Floats, Sparse
from parcella.core.matrix import Matrix
from parcella.core.threads import by_spot

FIRST_STEPS, MOST_STEPS = 16, 60
JUDGED_CELLS, TRAINING_CELLS = 100, 30_000


@dataclass(frozen=True)
class TypeEstimate:
    shares: Floats  # (spots, types); for single cells, probabilities
    unexplained: Floats
    confusion: Floats  # (types, types)
    sizes: Floats  # of one cell of each type, relative to the tissue's average cell
    n_genes: int
    borrowed: float
    single_cells: bool


def estimate(
    counts: Matrix,
    reference: CellReference,
    points: Floats,
    graph: Sparse,
    as_cells: bool | None,
    rng: np.random.Generator,
) -> TypeEstimate:
    """`counts` and the reference have the same genes. Only a block of spots is held at a time."""
    model = TissueModel.fit(counts, reference.profiles, graph, rng)
    parts, observed, strength, first = _mixtures(counts, model, graph, rng)
    amounts, sizes = parts.sum(axis=0, dtype=float), model.sizes
    usual, cells = amounts.sum() / (amounts / sizes).sum(), parts / sizes
    for _ in range(model.rings):  # a shallow spot alone can show no misfit
        observed, cells = observed + graph @ observed, cells + graph @ cells
    unexplained = by_spot(model.programmes.unexplained, observed, cells)

    def fitted(known: Sparse, steps: int) -> Floats:
        return unmix((known @ model.pools).toarray(), model.rates, steps=steps)

    known, types = reference.examples(model.genes, model.factors, JUDGED_CELLS, rng)
    confusion = misfit.confusion(fitted(known, MOST_STEPS), types)
    if as_cells is None:
        alike = fitted(single_cells.thinned(known, model.depths, rng), FIRST_STEPS)
        as_cells = single_cells.are_cells(first, alike, points)
    if as_cells:
        per_type = TRAINING_CELLS // len(sizes)
        known, types = reference.examples(model.genes, model.factors, per_type, rng)
        classify = single_cells.classifier(single_cells.thinned(known, model.depths, rng), types)
        likelihoods = counts.genes(model.genes).by_spot(classify)
        weight = strength / (strength + float(np.median(model.depths)))
        shares = single_cells.probabilities(likelihoods, graph, weight, rng)
    else:
        # Counts that stray to a small type would pass for many cells, so its size gets a floor.
        straying = 1 - confusion.diagonal() @ amounts / amounts.sum()
        shares = row_shares(parts / (sizes + straying * usual).astype(np.float32))
    n_genes = len(model.genes)
    return TypeEstimate(shares, unexplained, confusion, sizes / usual, n_genes, strength, as_cells)


def _mixtures(
    counts: Matrix, model: TissueModel, graph: Sparse, rng: np.random.Generator
) -> tuple[Floats, Floats, float, Floats]:
    """Each spot's counts by type and by programme, the counts that it borrowed, and the sampled
    spots' counts by type before they did."""

    # Workers are sent these alone, and not the model with its sample of spots.
    pooling, rates, members = model.pooling, model.rates, model.programmes.members

    def alone(block: Sparse) -> Floats:
        return unmix((block @ pooling).toarray(), rates, steps=FIRST_STEPS)

    parts = counts.by_spot(alone)
    first, (around, strength) = parts[model.rows], borrowing.loan(parts, model, graph, rng)
    # The more counts, the finer the differences that can be settled, and the longer that takes.
    steps = int(np.clip(np.sqrt(2 * model.depths.mean()), FIRST_STEPS, MOST_STEPS))

    def with_neighbours(block: Sparse, own: Floats, mixture: Floats) -> Floats:
        values, prior = (block @ pooling).toarray(), strength * mixture
        return np.hstack([unmix(values, rates, own + prior, prior, steps), block @ members])

    parts, observed = np.hsplit(counts.by_spot(with_neighbours, parts, around), [parts.shape[1]])
    return parts, observed, strength, first
