"""What the map can be coloured by beside domains and genes: confidence and the panels' maps."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from parcella.core.arrays import Ints
from parcella.pl import measures
from parcella.pl.measures import Measure
from parcella.report.findings import Findings
from parcella.report.packing import pack
from parcella.report.panel import Panel

#: A value is rounded to a power of ten, of which the colour scale spans at least so many.
FEWEST_STEPS = 100
MOST_CODES = 2**32 - 2


def layers(findings: Findings, panels: Sequence[Panel], rows: Ints) -> Iterator[dict[str, Any]]:
    if (confidence := measures.confidence(findings.stored)) is not None:
        yield layer("Result", Measure("Confidence", "", confidence, (0, 1)), rows)
    for panel in panels:
        yield from (layer(panel.heading, measure, rows) for measure in panel.maps())


def layer(group: str, measure: Measure, rows: Ints) -> dict[str, Any]:
    """A spot's value is (`offset` + its code) / 10 ** `digits`; the code 0 means it has none."""
    values = np.asarray(measure.values[rows], float)
    known = np.isfinite(values)
    low, high = measure.span or measures.colour_range(values)
    present = values if known.all() else np.where(known, values, low)
    digits = int(np.ceil(np.log10(FEWEST_STEPS / (high - low))))
    if np.array_equal(present, np.rint(present)):
        digits = 0
    # Far outliers cost the other values their last digits, rather than being cut off.
    digits = min(digits, int(np.floor(np.log10(MOST_CODES / (np.ptp(present) or 1)))))
    steps = np.rint(present * 10.0**digits)
    offset = steps.min() - 1
    return {
        "group": group,
        "name": measure.name,
        "unit": measure.unit,
        "gaps": "" if known.all() else measure.gaps or "no value",
        "low": float(low),
        "high": float(high),
        "offset": float(offset),
        "digits": digits,
        **pack(((steps - offset) * known).astype(np.uint32)),
    }
