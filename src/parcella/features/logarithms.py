"""Evidence that values are logarithms, in any base and with any pseudocount.

There are two kinds. Undoing the logarithm of counts gives whole multiples of each spot's
smallest value, and undoing that of normalised values gives every spot the same total.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Sparse
from parcella.core.errors import InputError
from parcella.core.sparse_rows import row_totals, with_values
from parcella.features.count_units import is_whole, row_minima, whole_share

#: The natural logarithm of each base that has a name.
RATES = {"log1p": 1.0, "log2": float(np.log(2)), "log10": float(np.log(10))}
# e²⁵ is 7 × 10¹⁰, more than any spot measures.
LARGEST_EXPONENT = 25.0
# By chance 4 % of values are whole. Real counts gain 50 to 100 % when their logarithm is undone.
LEAST_WHOLE_GAIN = 0.4
# Totals count as equal below this unevenness, if no much lower or higher rate comes near it.
EQUAL_TOTALS, LEAST_EVENING = 0.1, 5
TOTALLED_SPOTS, FEWEST_SPOTS = 48, 8


@dataclass(frozen=True)
class Logarithm:
    """Values y = floor + log(1 + x) / rate. A floor of None is each spot's smallest value."""

    rate: float
    floor: float | None = 0.0

    def undo(self, values: Sparse) -> Sparse:
        raised = _above_floor(values, self.floor)
        exponents = raised.data * np.float32(self.rate)
        if exponents.min(initial=0) < 0:
            raise InputError("A few spots have negative values, so these are not counts.")
        if exponents.max(initial=0) > LARGEST_EXPONENT:
            raise InputError("Some spots' values are too large for logarithms. Check `values`.")
        return with_values(raised, np.expm1(exponents))


def floors(sample: Sparse) -> list[float | None]:
    """What stands for a count of zero. With a pseudocount other than 1, that is not 0."""
    lowest = float(sample.min())
    is_floor = lowest < 0 or (sample.data == lowest).sum() > 1
    return [0.0] if lowest == 0 else [lowest if is_floor else 0.0, None]


def of_counts(sample: Sparse, rate: float | None = None) -> Logarithm | None:
    """The logarithm, if any, whose undoing gives whole numbers. `rate` is known or sought."""
    best, most = None, 0.0
    for floor in floors(sample):
        if (raised := _above_floor(sample, floor)).nnz == 0:
            continue
        before = whole_share(raised)
        for each in [rate] if rate else _possible_rates(raised):
            if each * raised.data.max() > LARGEST_EXPONENT:
                continue
            linear = Logarithm(each).undo(raised)
            # Deep spots may have no count of one, but then all spots share a step.
            share = 1.0 if _has_unit_step(linear) else whole_share(linear)
            if share > max(before + LEAST_WHOLE_GAIN, most + 0.01):
                best, most = Logarithm(each, floor), share
    return best


def of_normalised(sample: Sparse) -> Logarithm | None:
    """The logarithm, if any, whose undoing makes the spots' totals equal."""
    floor = floors(sample)[0]
    raised = _above_floor(sample[:: max(1, sample.shape[0] // TOTALLED_SPOTS)], floor)
    if raised.shape[0] < FEWEST_SPOTS or raised.nnz == 0:
        return None

    def spread(rate: float) -> float:
        return _unevenness(Logarithm(rate).undo(raised))

    rates = np.geomspace(0.1, 0.99 * LARGEST_EXPONENT, 13) / float(sample.max() - (floor or 0))
    at_ends = min(spread(rates[0]), spread(rates[-1]))
    for _ in range(7):
        best = int(np.argmin([spread(rate) for rate in rates[1:-1]])) + 1
        rates = np.geomspace(rates[best - 1], rates[best + 1], 9)
    rate = next((each for each in RATES.values() if abs(each / rates[4] - 1) < 2e-4), rates[4])
    proven = spread(rate) < min(EQUAL_TOTALS, at_ends / LEAST_EVENING)
    return Logarithm(float(rate), floor) if proven else None


def _above_floor(values: Sparse, floor: float | None) -> Sparse:
    if floor == 0:
        return values
    dense = values.toarray()
    raised = dense - (dense.min(axis=1, keepdims=True) if floor is None else np.float32(floor))
    # Rounding leaves a floor uneven, and a spot without any value stays empty.
    raised[(np.abs(raised) <= 1e-6 * np.abs(dense)) | ~dense.any(axis=1, keepdims=True)] = 0
    return sparse.csr_array(raised)


def _has_unit_step(linear: Sparse) -> bool:
    lowest = linear.data[linear.data < 500]
    return len(np.unique(np.rint(lowest))) > 5 and bool(is_whole(lowest, 0.01).all())


def _unevenness(linear: Sparse) -> float:
    """How much the totals vary, over how much they would if the genes were independent."""
    n_spots, values = linear.shape[0], linear.data.astype(np.float64)
    of_genes = values @ values - np.square(np.bincount(linear.indices, values)).sum() / n_spots
    of_totals = n_spots * row_totals(with_values(linear, values)).var()
    return float(np.sqrt(of_totals / of_genes)) if of_genes > 0 else np.inf


def _possible_rates(raised: Sparse) -> list[float]:
    """The usual ones, and that at which most spots' two lowest values are one count and two."""
    first = row_minima(raised).astype(np.float64)
    is_higher = raised.data > 1.001 * np.repeat(first, np.diff(raised.indptr))
    ratios = row_minima(with_values(raised, np.where(is_higher, raised.data, np.inf))) / first
    curved = (ratios < 1.99) & (np.diff(raised.indptr) > 0)
    if curved.sum() < FEWEST_SPOTS:
        return list(RATES.values())
    rates = np.sort(_exponent_of_one(ratios[curved]) / first[curved])
    run = max(len(rates) // 10, 2)
    return [*RATES.values(), float(rates[np.argmin(rates[run:] / rates[:-run]) + run // 2])]


def _exponent_of_one(ratios: Floats) -> Floats:
    """By bisection, the u at which expm1(ratio × u) is twice expm1(u)."""
    low, high = np.zeros_like(ratios), np.full_like(ratios, LARGEST_EXPONENT)
    for _ in range(40):
        middle = (low + high) / 2
        beyond = np.expm1(ratios * middle) > 2 * np.expm1(middle)
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    return high
