"""What the map can be coloured by: confidence, genes and the panels' maps, at one byte a spot."""

import base64
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from parcella.core.arrays import Ints
from parcella.pl import measures
from parcella.pl.measures import Measure
from parcella.report.findings import Findings
from parcella.report.panel import Panel

VALUE_STEPS = 254
MOST_GENES, MOST_GENE_VALUES, GENE_BYTES = 400, 60_000_000, 20_000_000
# Past this many spots a gene's map has few shades, which packs into half the room.
MOST_FINE_SPOTS, COARSE_STEPS = 150_000, 15


def layers(findings: Findings, panels: Sequence[Panel], rows: Ints) -> Iterator[dict[str, Any]]:
    if (confidence := measures.confidence(findings.stored)) is not None:
        yield _layer("Result", Measure("Confidence", "", confidence, (0, 1)), rows)
    for panel in panels:
        yield from (_layer(panel.heading, measure, rows) for measure in panel.maps())
    turns = zip_longest(*(genes for panel in panels for genes in panel.genes()))
    known = {*findings.stored.adata.var_names.dropna(), *findings.stored.gene_names}
    if wanted := [gene for gene in dict.fromkeys(chain(*turns)) if gene in known]:
        with findings.attempting("Gene maps"):
            yield from _gene_layers(findings, wanted, rows)


def _gene_layers(findings: Findings, wanted: list[str], rows: Ints) -> Iterator[dict[str, Any]]:
    room, mapped = GENE_BYTES, 0
    genes = wanted[: min(MOST_GENES, MOST_GENE_VALUES // len(rows))]
    steps = VALUE_STEPS if len(rows) <= MOST_FINE_SPOTS else COARSE_STEPS
    for measure in measures.expression(findings.stored, genes):
        layer = _layer("Genes", measure, rows, steps)
        if (room := room - len(layer["packed"])) < 0:
            break
        mapped += 1
        yield layer
    if mapped < len(wanted):
        findings.notes.append(f"To keep this file small, only the best {mapped} genes have a map.")


def _layer(group: str, measure: Measure, rows: Ints, steps: int = VALUE_STEPS) -> dict[str, Any]:
    values = measure.values[rows]
    low, high = measure.span or measures.colour_range(values)
    levels = np.rint((values - low) * (steps / (high - low))).clip(0, steps)
    codes = np.rint(levels * (VALUE_STEPS / steps))
    codes[np.isnan(codes)] = VALUE_STEPS + 1
    labels = {"group": group, "name": measure.name, "unit": measure.unit, "low": low, "high": high}
    labels["gaps"] = measure.gaps if np.isnan(values).any() else ""
    clipped = {"below": bool((values < low).any()), "above": bool((values > high).any())}
    return labels | clipped | {"coarse": steps < VALUE_STEPS} | pack(codes.astype(np.uint8))


def pack(array: np.ndarray) -> dict[str, str]:
    # Searching noisy bytes for repeated phrases takes longer and packs worse than not doing so.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE if array.itemsize == 1 else zlib.Z_FILTERED)
    packed = packer.compress(array.tobytes()) + packer.flush()
    return {"packed": base64.b64encode(packed).decode()}
