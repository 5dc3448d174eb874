"""Join a section's counts to its positions by id, leaving out controls and off-tissue spots."""

import logging
import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from parcella.adapters.matrices import streamed
from parcella.adapters.schema import READ_INFERRED, SECTION_KEY
from parcella.adapters.variables import is_gene
from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix

log = logging.getLogger("parcella")

NUMERAL = re.compile(r"[\d.,]+")


@dataclass(frozen=True)
class Counts:
    """A spots × genes matrix. `genes` is indexed by name and may have `feature_types`."""

    path: Path
    values: Sparse | Matrix
    spots: pa.Array
    genes: pd.DataFrame


@dataclass(frozen=True)
class Positions:
    """With `partial`, the table may lack spots that have counts, and those are left out."""

    path: Path
    spots: pa.Array
    coordinates: Floats
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    in_tissue: Mask | None = None
    partial: bool = False


def assemble(counts: Counts, positions: Positions, platform: str, **scales: float) -> AnnData:
    """One section, with its entry in `uns["spatial"]`; `scales` are its scale factors."""
    rows = _match(counts, positions)
    _check_gene_names(counts)
    placed = rows >= 0
    kept = placed if positions.in_tissue is None else placed & positions.in_tissue[rows]
    genes = is_gene(counts.genes)
    left_out = {
        "control or other features that are not genes": int((~genes).sum()),
        "spots without a position": int((~placed).sum()),
        "spots off the tissue": int((placed & ~kept).sum()),
    }
    for what, number in left_out.items():
        if number:
            log.info("%s: left out %s %s.", counts.path, f"{number:,}", what)
    names = pd.Index(counts.spots.filter(kept).to_numpy(zero_copy_only=False))
    if not names.is_unique:
        raise InputError(f"{counts.path}: the id {names[names.duplicated()][0]!r} is repeated.")
    rows = rows[kept]
    obs = positions.others.take(rows).set_axis(names) if positions.others.shape[1] else None
    entry: dict[str, Any] = {"images": {}, "scalefactors": scales}
    entry["metadata"] = {"platform": platform, "left_out": left_out}
    return AnnData(
        _selected(counts.values, kept, genes),
        obs=pd.DataFrame(index=names) if obs is None else obs,
        var=with_unique_names(counts.genes[genes]),
        obsm={"spatial": positions.coordinates[rows]},
        uns={"spatial": {"section": entry}},
    )


def entry_of(adata: AnnData) -> dict[str, Any]:
    """The images, scale factors and metadata of a section that was just assembled."""
    return adata.uns["spatial"]["section"]


def as_sections(adata: AnnData, names: Iterable[str]) -> None:
    """Part what was assembled into sections, each with a copy of the entry."""
    codes, order = pd.factorize(pd.Index(names))
    order = order.str.replace("/", "_")  # HDF5 takes a slash for a group
    adata.obs[SECTION_KEY] = pd.Categorical.from_codes(codes, order)
    adata.uns["spatial"] = {name: deepcopy(entry_of(adata)) for name in order}
    for name in order[1:]:  # what the file lost is counted once
        adata.uns["spatial"][name]["metadata"]["left_out"] = {}


def state(adata: AnnData, sentence: str, level: int = logging.INFO) -> None:
    """Say what was inferred about the files, in the log and for the report."""
    log.log(level, "%s", sentence)
    adata.uns[READ_INFERRED] = [*adata.uns.get(READ_INFERRED, ()), sentence]


def with_unique_names(genes: pd.DataFrame) -> pd.DataFrame:
    """Number the repeats of a name as scanpy does; `gene_symbols` then keeps the original."""
    if genes.index.is_unique:
        return genes.copy()
    names = genes.index.to_numpy(object, copy=True)
    # anndata goes through the names slowly, so it gets only those that could clash.
    clashing = genes.index.duplicated(keep=False) | ["-" in str(name) for name in names]
    names[clashing] = make_index_unique(genes.index[clashing])
    return genes.assign(gene_symbols=genes.index).set_axis(pd.Index(names, name=genes.index.name))


def loosely(ids: pa.Array) -> pa.Array:
    """Ids as they compare after R or a spreadsheet rewrote them: "X10x13", "aaac.1", "7.0"."""
    ids = pc.replace_substring_regex(pc.utf8_lower(ids), r"^x(\d)", r"\1")
    return pc.replace_substring(pc.replace_substring_regex(ids, r"^(\d+)\.0$", r"\1"), "-", ".")


def _match(counts: Counts, positions: Positions) -> Ints:
    """Each spot's row among the positions, or -1."""
    spots, known = counts.spots, positions.spots
    if spots.equals(known):
        return np.arange(len(spots))
    rows, repeated = _places(spots, known)
    if (rows < 0).all():
        rows, repeated = _places(loosely(spots), loosely(known))
    if repeated is not None:
        raise InputError(f"{positions.path}: the id {repeated!r} is repeated.")
    unplaced = int((rows < 0).sum())
    if unplaced and (unplaced == len(spots) or not positions.partial):
        raise InputError(
            f"{positions.path}: the ids do not match those of {counts.path.name}: "
            f"{unplaced:,} of {len(spots):,} spots have no position, such as "
            f"{spots.filter(rows < 0)[:2].to_pylist()}; "
            f"the ids here begin {positions.spots[:2].to_pylist()}."
        )
    if positions.in_tissue is None and (unused := len(known) - len(spots) + unplaced) > 0:
        log.warning("%s: %s of its spots have no counts.", positions.path, f"{unused:,}")
    return rows


def _places(ids: pa.Array, known: pa.Array) -> tuple[Ints, str | None]:
    """Where each id is among the known or -1, and one that is known twice. One hash table does."""
    encoded = pa.concat_arrays([known, ids.cast(known.type)]).dictionary_encode("encode")
    own, places = np.split(encoded.indices.to_numpy(), [len(known)])
    repeats = np.flatnonzero(own != np.arange(len(own)))
    repeated = known[repeats[0]].as_py() if len(repeats) else None
    return np.where(places <= own.max(initial=-1), places, -1), repeated


def _check_gene_names(counts: Counts) -> None:
    """Numbers may be Entrez ids; repeated ones are a column of counts, taken for the names."""
    names = counts.genes.index
    if (names == "").any() or (not names.is_unique and all(map(NUMERAL.fullmatch, names))):
        raise InputError(f"{counts.path}: some genes have no name.")


def _selected(values: Sparse | Matrix, spots: Mask, genes: Mask) -> Any:
    """`X` of the AnnData."""
    if isinstance(values, Matrix):
        if not (spots.any() and genes.any()):
            return sparse.csr_matrix((spots.sum(), genes.sum()), dtype=np.float32)
        return streamed(
            values[spots] if genes.all() else values[spots].genes(np.flatnonzero(genes))
        )
    values = values if spots.all() else values[spots]
    values = values if genes.all() else values[:, _as_slice(np.flatnonzero(genes))]
    return sparse.csr_matrix(values, dtype=np.float32)


def _as_slice(columns: Ints) -> Ints | slice:
    """Vendors list controls last, and a slice of a sparse matrix is the cheaper selection."""
    return slice(len(columns)) if len(columns) and columns[-1] == len(columns) - 1 else columns
