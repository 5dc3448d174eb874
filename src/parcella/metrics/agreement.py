"""Agreement of two labellings, from one contingency table.

scikit-learn builds the table again for each score and sums the expected mutual information over
every possible overlap, which is slow on a million spots.
"""

import numpy as np
from scipy import special

from parcella.clustering.number import adjusted_rand
from parcella.core.arrays import Floats, Ints
from parcella.core.probabilities import overlap_chance


def agreement(truth: Ints, found: Ints) -> dict[str, float]:
    """Every score against labels, by name. Both are codes from 0."""
    table = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(table, (truth, found), 1)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    rows, columns, n = table.sum(axis=1), table.sum(axis=0), table.sum()
    both, in_truth, in_found = ((x * (x - 1)).sum() for x in (table, rows, columns))
    h_truth, h_found, h_both = (special.entr(x / n).sum() for x in (rows, columns, table))
    information = max(h_truth + h_found - h_both, 0)
    h_mean, expected = (h_truth + h_found) / 2, _expected_information(rows, columns)
    return {
        "ari": adjusted_rand(truth.astype(np.intp), found) if n > 1 else 1.0,
        "nmi": _ratio(information, h_mean),
        "ami": _ratio(information - expected, h_mean - expected),
        "fowlkes_mallows": both / np.sqrt(in_truth * in_found) if both else 0.0,
        "purity": table.max(axis=0).sum() / n,
        "homogeneity": _ratio(information, h_truth),
        "completeness": _ratio(information, h_found),
        "v_measure": _ratio(information, h_mean),  # the same number as NMI with this mean
        "ccms": 1 / (1 + abs(len(rows) - len(columns))),
    }


def _ratio(reached: float, possible: float) -> float:
    """Where nothing could be reached, the labellings agree trivially."""
    return float(reached / possible) if abs(possible) > 1e-12 else 1.0


def _expected_information(rows: Floats, columns: Floats) -> float:
    """The mean mutual information of shuffled labels, over the overlaps that are not negligible."""
    n, total = rows.sum(), 0.0
    for size in rows:
        means = size * columns / n
        reach = int(8 * np.sqrt(means.max())) + 10
        overlaps = np.floor(means) + np.arange(-reach, reach + 1)[:, None]
        chances = overlap_chance(overlaps, size, columns, n)
        total += (chances * overlaps / n * np.log(np.maximum(overlaps, 1) / means)).sum()
    return total
