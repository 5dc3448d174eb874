"""Recognise what was done to expression values, and undo it, so that nothing is logged twice."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from parcella.core.arrays import Sparse
from parcella.core.errors import InputError, require_choice
from parcella.core.matrix import Matrix
from parcella.core.sparse_rows import with_values
from parcella.features import count_units, logarithms
from parcella.features.logarithms import RATES, Logarithm

VALUES = ("counts", *RATES, "scaled")
# The values are judged by runs of spots from all over, which a file on disk gives quickly.
RUNS, RUN_SPOTS, JUDGED_SPOTS, JUDGED_VALUES = 16, 256, 512, 300_000
LEAST_WHOLE_SHARE = 0.8
NORMALISED_SPREAD = 1e-3


@dataclass(frozen=True)
class Restored:
    """Values on a linear scale, which are whole counts again if they once were."""

    linear: Matrix
    #: What was done to get there and why, unless the values were plain counts.
    undone: str | None = None
    #: What one count is worth in `linear`.
    unit: float = 1.0

    @property
    def decision(self) -> str | None:
        worth = f"Judged by their noise, a value of {self.unit:.3g} is worth one count."
        return _both(self.undone, None if self.unit == 1 else worth)

    @property
    def counts(self) -> Matrix:
        """The same whatever constant the values were multiplied by."""
        return self.linear if self.unit == 1 else self.linear.then(partial(_divided, self.unit))


def restore(values: Matrix, stated: str | None, noted_rate: float | None) -> Restored | None:
    """None for scaled values, which cannot be restored.

    `stated` is one of `VALUES`. `noted_rate` is that of a logarithm that the data has a note of,
    which counts only where the values themselves prove nothing.
    """
    if stated is not None:
        require_choice("values", stated, VALUES)
    if stated == "scaled":
        return None
    if (sample := _sample(values)).nnz == 0:
        return Restored(values)
    is_signed = (sample if values.on_disk else values.read()).data.min() < 0
    logarithm, decision = _logarithm(sample, stated, None if is_signed else noted_rate)
    if logarithm is not None:
        return _in_counts(values.then(logarithm.undo), logarithm.undo(sample), decision)
    if is_signed and stated:
        raise InputError("Some values are negative, so they are not counts. Check `values`.")
    if is_signed:
        return None
    return _in_counts(values.then(_not_negative) if values.on_disk else values, sample, decision)


def _sample(values: Matrix) -> Sparse:
    """Spots that have values, the same whether they lie on disk or in memory."""
    starts = np.linspace(0, len(values), RUNS, endpoint=False, dtype=int)
    rows = np.unique(starts[:, None] + np.arange(RUN_SPOTS))
    rows = rows[rows < len(values)]
    sample = values[rows[:: max(1, len(rows) // JUDGED_SPOTS)]].read()
    filled = np.flatnonzero(np.diff(sample.indptr))
    return sample[filled[:: int(np.clip(sample.nnz // JUDGED_VALUES, 1, 16))]]


def _logarithm(
    sample: Sparse, stated: str | None, noted_rate: float | None
) -> tuple[Logarithm | None, str | None]:
    """The logarithm that the values went through, if any, and the reason to think so."""
    if stated in RATES:
        plain = Logarithm(RATES[stated], logarithms.floors(sample)[0])
        found = logarithms.of_counts(sample, RATES[stated]) or plain
        return found, f"The values are logarithms ({stated}), as stated, and that is undone."
    if stated or count_units.is_whole(sample.data, 0).all():
        return None, None
    if sample.data.min() > 0 and _were_counts(sample):
        return None, "The values are multiples of counts, and not logarithms."
    said = "The values are logarithms, and that is undone:"
    if proven := logarithms.of_counts(sample):
        return proven, f"{said} it gives whole multiples of one count."
    if sample.data.min() > 0 and count_units.spread_of_totals(sample) < NORMALISED_SPREAD:
        return None, "The values are normalised, and not logarithms: all spots have one total."
    if proven := logarithms.of_normalised(sample):
        return proven, f"{said} it gives all spots the same total."
    if noted_rate and noted_rate * sample.data.max() < logarithms.LARGEST_EXPONENT:
        return Logarithm(noted_rate), f"{said} scanpy noted it in uns['log1p']."
    return None, (
        "The values are not whole numbers, and nothing shows that they are logarithms, so they are "
        "taken as they are. If they are logarithms, say so with values (--values)."
    )


def _were_counts(sample: Sparse) -> bool:
    return count_units.whole_share(sample) > LEAST_WHOLE_SHARE


def _in_counts(linear: Matrix, sample: Sparse, decision: str | None) -> Restored:
    step = count_units.common_step(sample)
    if step == 1 and count_units.is_whole(sample.data, 0).all():
        return Restored(linear, decision)
    if step is not None:
        scaled = abs(step - 1) > 1e-3
        said = f"All values are multiples of {step:.4g}, which is one count." if scaled else None
        return Restored(linear.then(partial(_in_steps, step)), _both(decision, said))
    if _were_counts(sample):
        said = "Each spot's smallest value is taken for one count."
        return Restored(linear.then(_in_own_counts), _both(decision, said))
    return Restored(linear, decision, count_units.noise_unit(sample))


def _both(first: str | None, second: str | None) -> str | None:
    return " ".join(filter(None, [first, second])) or None


def _divided(unit: float, block: Sparse) -> Sparse:
    return with_values(block, block.data / np.float32(unit))


def _in_steps(step: float, block: Sparse) -> Sparse:
    return count_units.rounded(_divided(step, block))


def _in_own_counts(block: Sparse) -> Sparse:
    return count_units.rounded(count_units.in_own_units(block))


def _not_negative(block: Sparse) -> Sparse:
    if block.data.min(initial=0) < 0:
        raise InputError("A few spots have negative values, so these are not counts.")
    return block
