"""Stereo-seq: the choice among SAW's files, and the bins and scale that GEM and GEF share."""

import re
from collections.abc import Iterable, Iterator, Sized
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from scipy import sparse

from parcella.adapters.regrouping import Entries, in_bands
from parcella.adapters.scratch import stacked
from parcella.core.arrays import Floats, Ints, Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.io.assemble import Counts, Positions, assemble, entry_of, state
from parcella.io.files import plain_name
from parcella.io.limits import check_size
from parcella.io.platforms.signature import CELL_MICRONS

DEFAULT_BIN = 50
USUAL_PITCH = 500
#: Nanometres between a chip's points, by the start of its serial number, as Stereopy lists them.
PITCHES = {
    500: "FP2 SS2 A B C D Y",
    600: "FP1",
    700: "E1 G1 DP40",
    715: "K2 S2 F3 DP84 U V W X",
    800: "F1 V1",
    850: "DP8",
    900: "CL1 N1 S1",
}
SERIAL = re.compile(r"(?<![A-Za-z\d])(?:[A-Z]{1,2}\d{9,10}|[A-Z]\d{5}[A-Z][\dA-Z])")
#: What SAW puts between a chip's name and the suffix, the better default first.
KINDS = [".tissue", "", ".adjusted.cellbin", ".cellbin", ".raw"]


def one_for_each_chip(files: list[Path], bin_size: int | str | None) -> list[Path]:
    """SAW writes the whole chip, the part under the tissue and the cells, and perhaps proteins."""
    kinds = sorted(KINDS, key=lambda kind: bin_size == "cells" and "cellbin" not in kind)
    chips: dict[str, list[tuple[bool, int, Path]]] = {}
    for file in files:
        name = plain_name(file.name).rpartition(".")[0]
        kind = max(filter(name.endswith, KINDS), key=len)
        chip = name.removesuffix(kind).replace(".protein", "")
        chips.setdefault(chip, []).append((".protein" in name, kinds.index(kind), file))
    return [min(choices)[-1] for choices in chips.values()]


def bin_side(path: Path, bin_size: int | str | None, finest: int) -> int:
    """In points. `finest` is the side of the bins that the file has."""
    side = bin_size if isinstance(bin_size, int) else finest * -(-DEFAULT_BIN // finest)
    if side % finest:
        raise InputError(f"{path}: its bins of {finest} points do not make up bins of {side}.")
    return side


def in_points(path: Path, x: Ints, y: Ints, finest: int) -> tuple[Ints, Ints]:
    if min(x.min(), y.min()) < 0:
        raise InputError(f"{path}: it has negative coordinates, which no chip has.")
    numbers_bins = finest > 1 and ((x % finest).any() or (y % finest).any())
    return (x * finest, y * finest) if numbers_bins else (x, y)


def bin_of(x: Ints, y: Ints, side: int) -> Ints:
    return (x // side).astype(np.int64) << 32 | (y // side).astype(np.int64)


def summed(
    path: Path, parts: Iterable[Entries], genes: Sized
) -> tuple[Sparse | Matrix, Ints, Floats]:
    """The counts of each bin or cell, and their ids. `genes` may grow while the parts are read.

    If the entries have x and y, each cell's centre and radius come third, as three columns.
    """
    ids: list[Ints] = []
    extents: list[Floats] = []

    def by_unit() -> Iterator[Sparse]:
        for units, columns, values, *points in in_bands(parts):
            rows, units = _numbered(units)
            ids.append(units)
            check_size(path, sum(map(len, ids)), len(genes), len(values))
            extents.append(_extents(rows, values, points) if points else np.empty((0, 3)))
            yield sparse.csr_array((values, (rows, columns)), (len(units), len(genes)))
        if not ids:
            raise InputError(f"{path}: there are no rows of counts in it.")

    return stacked(by_unit()), np.concatenate(ids), np.concatenate(extents)


def _extents(rows: Ints, values: Floats, points: list[Ints]) -> Floats:
    """The centre of each cell's molecules, and their root mean square distance from it."""
    totals = np.maximum(np.bincount(rows, values), 1)
    centres, squares = [], np.zeros(len(totals))
    for axis in points:
        weighted = np.multiply(axis, values, dtype=np.float64)
        centres.append(np.bincount(rows, weighted) / totals)
        weighted *= axis
        squares += np.bincount(rows, weighted) / totals - centres[-1] ** 2
    return np.column_stack([*centres, np.sqrt(squares.clip(0))])


def _numbered(units: Ints) -> tuple[Ints, Ints]:
    """Each entry's place among the distinct units, and those in order.

    Marking bins on a map of the chip is several times faster than hashing or sorting them.
    """
    places, low = units >> 32, units & 0xFFFFFFFF
    places -= (left := places.min())
    width, height = int(places.max()) + 1, int(low.max()) + 1
    if units.min() < 0 or width * height > 4 * len(units):
        rows, units = pd.factorize(units, sort=True)
        return rows.astype(np.int32), units
    places *= height
    places += low
    filled = np.zeros(width * height, bool)
    filled[places] = True
    columns, rows = np.divmod(np.flatnonzero(filled), height)
    return (np.cumsum(filled, dtype=np.int32) - 1)[places], (columns + left) << 32 | rows


def bin_positions(path: Path, bins: Ints, side: int) -> Positions:
    corners = np.column_stack([bins >> 32, bins & 0xFFFFFFFF]) * side
    ids = pc.binary_join_element_wise(*(pa.array(a).cast(pa.string()) for a in corners.T), "_")
    return Positions(path, ids, corners + side / 2)


def pitch_of(*places: str) -> tuple[int, str]:
    """The pitch in nm of the first chip that is named in these texts, and the reason for it."""
    starts = {start: pitch for pitch, listed in PITCHES.items() for start in listed.split()}
    for serial in SERIAL.findall(" ".join(places)):
        # A lone letter starts only the short serials.
        known = [
            s for s in starts if serial.startswith(s) and (len(s) > 1) == (serial[6].isdigit())
        ]
        if known:
            return starts[max(known, key=len)], f"as on chips with a serial like {serial}"
    return USUAL_PITCH, "as on most chips; the file does not name its own"


def section(
    counts: Counts, positions: Positions, side: int | None, pitch: tuple[int, str]
) -> AnnData:
    """Bins of `side` points, or cells. A `pitch` without a reason is stated in the file."""
    microns, reason = pitch[0] / 1000, pitch[1]
    diameter = float(side or CELL_MICRONS / microns)
    adata = assemble(
        counts, positions, "Stereo-seq", microns_per_pixel=microns, spot_diameter_fullres=diameter
    )
    entry_of(adata)["metadata"]["bin_size"] = side or "cells"
    if reason:
        state(
            adata,
            f"The chip's points are taken to be {pitch[0]} nm apart, {reason}. If they are not, "
            "give microns_per_unit (--microns-per-unit).",
        )
    return adata
