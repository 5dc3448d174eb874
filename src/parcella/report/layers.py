"""What the map can be coloured by: confidence, quality and genes, at one byte a spot."""

import base64
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats, Ints
from parcella.pl import measures
from parcella.report.findings import Findings

VALUE_STEPS = 254
MOST_GENES, MOST_GENE_VALUES, GENE_BYTES = 400, 60_000_000, 20_000_000
# Past this many spots a gene's map has few shades, which packs into half the room.
MOST_FINE_SPOTS, COARSE_STEPS = 150_000, 15


def layers(stored: Stored, found: Findings, rows: Ints) -> Iterator[dict[str, Any]]:
    if (confidence := measures.confidence(stored)) is not None:
        yield _layer("Result", "Confidence", "", confidence[rows], (0, 1))
    if found.quality is None:
        return
    for name, column in found.quality.items():
        factor, unit = (100, "%") if name == "mito_share" else (1, "")
        yield _layer("Quality", measures.QUALITY[name], unit, factor * column.to_numpy(float)[rows])
    wanted, room, mapped = found.genes(), GENE_BYTES, 0
    genes = wanted[: min(MOST_GENES, MOST_GENE_VALUES // len(rows))]
    values = measures.expression(stored, genes)
    steps = VALUE_STEPS if len(rows) <= MOST_FINE_SPOTS else COARSE_STEPS
    for i, gene in enumerate(genes):
        column = values[:, [i]].toarray()[rows, 0]
        layer = _layer("Genes", gene, measures.EXPRESSION_UNIT, column, steps=steps)
        if (room := room - len(layer["packed"])) < 0:
            break
        mapped += 1
        yield layer
    if mapped < len(wanted):
        found.notes.append(f"To keep this file small, only the best {mapped} genes have a map.")


def _layer(
    group: str,
    name: str,
    unit: str,
    values: Floats,
    span: tuple[float, float] | None = None,
    steps: int = VALUE_STEPS,
) -> dict[str, Any]:
    low, high = span or measures.colour_range(values)
    levels = np.rint((values - low) * (steps / (high - low))).clip(0, steps)
    codes = np.rint(levels * (VALUE_STEPS / steps))
    codes[np.isnan(codes)] = VALUE_STEPS + 1
    labels = {"group": group, "name": name, "unit": unit, "low": low, "high": high}
    clipped = {"below": bool((values < low).any()), "above": bool((values > high).any())}
    return labels | clipped | {"coarse": steps < VALUE_STEPS} | pack(codes.astype(np.uint8))


def pack(array: np.ndarray) -> dict[str, str]:
    # Searching noisy bytes for repeated phrases takes longer and packs worse than not doing so.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE if array.itemsize == 1 else zlib.Z_FILTERED)
    packed = packer.compress(array.tobytes()) + packer.flush()
    return {"packed": base64.b64encode(packed).decode()}
