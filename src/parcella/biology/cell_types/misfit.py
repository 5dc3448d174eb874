"""Where the reference does not explain the tissue, and which of its types look alike."""

from dataclasses import dataclass

import numpy as np

from parcella.biology.cell_types.profiles import MOST_GENES, Profiles
from parcella.biology.groups import row_shares
from parcella.core.arrays import Floats, Ints, Mask, Sparse

DIRECTIONS, POWER_STEPS = 6, 4
# A gene belongs to a programme if its loading is this many times the usual.
LOADING = 1.5
# Counts are beyond a mixture if they exceed this multiple of the expected, and its noise on top.
FOLD, NOISE = 1.25, 2.0
# A spot stands out by this many robust standard deviations, and by no less than this share.
DEVIATIONS, LEAST_UNEXPLAINED = 4.0, 0.04
# Two types look alike if this share of one's counts is put down to the other.
MISTAKEN = 0.15


@dataclass(frozen=True)
class Programmes:
    """Sets of genes that leave the fitted mixtures together, as a missing type's markers do."""

    members: Floats  # (genes, programmes + 1): ones; the last column has every gene
    of_types: Floats  # (types, programmes + 1): their counts in one cell

    @classmethod
    def find(
        cls, counts: Sparse, cells: Floats, profiles: Profiles, rng: np.random.Generator
    ) -> Programmes:
        """The two ends of each principal direction of the residuals, over all the shared genes."""
        observed = counts.sum(axis=0, dtype=float)
        overall = cells.sum(axis=0) @ profiles.means
        factors = (observed + 1) / (overall * (observed.sum() / overall.sum()) + 1)
        means, genes = profiles.means * factors, np.argsort(-observed)[: 2 * MOST_GENES]
        scaled = cells * (counts.sum(axis=1) / (cells @ means.sum(axis=1)))[:, None]
        expected = scaled.astype(np.float32) @ means[:, genes].astype(np.float32)
        residuals = counts[:, genes].toarray() - expected
        dispersion = 1 + (profiles.dispersion - 1) * factors.clip(max=1)
        expected += expected.mean(axis=0) / 2 + 0.1
        residuals /= np.sqrt(expected * dispersion[genes].astype(np.float32))
        residuals -= residuals.mean(axis=0)
        basis = rng.standard_normal((len(genes), 2 * DIRECTIONS), np.float32)
        for _ in range(POWER_STEPS):
            basis = np.linalg.qr(residuals.T @ (residuals @ basis)).Q
        turn = np.linalg.svd(residuals @ basis, full_matrices=False).Vh[:DIRECTIONS]
        loadings = basis @ turn.T * np.sqrt(len(genes))
        members = np.zeros((counts.shape[1], 2 * len(turn) + 1), np.float32)
        members[genes, :-1], members[:, -1] = np.hstack([loadings, -loadings]) > LOADING, 1
        return cls(members, (means @ members).astype(np.float32))

    def unexplained(self, observed: Floats, cells: Floats) -> Floats:
        """The largest share of each spot's counts that one programme has beyond the mixture."""
        expected, depths = cells @ self.of_types, observed[:, -1:]
        expected *= depths / expected[:, -1:]
        beyond = observed - FOLD * expected - NOISE * np.sqrt(expected + 1)
        return beyond.max(axis=1).clip(0) / depths[:, 0].clip(1)


def standing_out(shares: Floats) -> Mask:
    """The spots with far more unexplained than the better half of the tissue leads to expect."""
    low, middle = np.quantile(shares, [0.16, 0.5])
    return shares > middle + max(DEVIATIONS * (middle - low), LEAST_UNEXPLAINED)


def confusion(parts: Floats, types: Ints) -> Floats:
    """(types, types): where the counts of cells of each known type were put."""
    sums = np.zeros((parts.shape[1], parts.shape[1]))
    np.add.at(sums, types, row_shares(parts))
    return row_shares(sums)


def lookalikes(confused: Floats) -> list[tuple[int, int, float]]:
    """Pairs of types, the most alike first, with the larger share that is mistaken."""
    both = np.triu(np.maximum(confused, confused.T), 1)
    pairs = [(int(a), int(b), float(both[a, b])) for a, b in np.argwhere(both >= MISTAKEN)]
    return sorted(pairs, key=lambda pair: -pair[2])
