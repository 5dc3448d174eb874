"""Sums over the borders of a section, from which signals are scored and compared."""

from collections import defaultdict
from dataclasses import dataclass, fields
from functools import partial

import numpy as np
from scipy import sparse

from parcella.biology.labelled import Labelled
from parcella.biology.signals.pairs import Pairs
from parcella.biology.signals.pattern_scales import PatternScales
from parcella.biology.signals.sides import Sides, near
from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.errors import InputError
from parcella.core.threads import threaded
from parcella.graphs.neighbours import rows_by_group
from parcella.graphs.operators import row_stochastic

# The products of ligand and receptor are averaged over at most this many spots of a side.
MOST_SENDERS = 2000


@dataclass(frozen=True)
class Tally:
    """Sums over one side of a border. They leave out the sections that did not measure a gene."""

    n_spots: int
    excess: Floats  # by partner: its sum beyond what the section's mean gives
    variance: Floats  # of that, by chance
    expressing: Floats  # the number of spots
    senders: Floats  # by pair: the number of spots behind the next two
    together: Floats  # the ligand times the mean receptor on the spots that it faces
    apart: Floats  # the same if both were spread evenly along the border
    types: Floats  # the cell types' amounts

    def __add__(self, other: Tally) -> Tally:
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def z(self) -> Floats:
        return self.excess / np.sqrt(np.where(self.variance > 1e-9, self.variance, np.inf))

    @property
    def covariance(self) -> Floats:
        return (self.together - self.apart) / self.senders.clip(1)

    @property
    def strength(self) -> Floats:
        return np.sqrt(self.together / np.where(self.senders > 0, self.senders, np.nan))


#: By the side's own domain and the one that it faces.
type Tallies = dict[tuple[int, int], Tally]


@dataclass(frozen=True)
class BorderSums:
    """The tallies of each group of spots, and what a regression on the cell types needs."""

    groups: dict[int, Tallies]
    types_by_types: Floats
    types_by_partners: Floats


def border_sums(
    spots: Labelled,
    pairs: Pairs,
    partners: list[Ints],
    groups: Ints,
    types: Floats | Sparse,
    radius: float | None,
) -> BorderSums:
    """`partners` starts with those of the pairs. One section's values are held at a time."""
    if not (radius is None or 0 < radius < np.inf):
        raise InputError(f"radius must be positive, not {radius!r}.")
    values = spots.values.then(partial(_of_partners, _subunits(partners)), len(partners))
    found: dict[int, Tallies] = defaultdict(dict)
    crossed = np.zeros((types.shape[1], len(partners)))
    for rows in rows_by_group(spots.sections.codes * np.int64(groups.max() + 1) + groups):
        genes = spots.panels.genes[spots.panels.of_spot[rows[0]]]
        measured = genes[_subunits(partners)].all(axis=0)
        own, amounts = values[rows].read(), sparse.csr_array(types[rows])
        crossed += (amounts.T @ own).toarray()
        section = _section(own, measured, spots, rows, pairs, amounts, radius)
        tallies = found[int(groups[rows[0]])]
        tallies |= {
            side: tallies[side] + t if side in tallies else t for side, t in section.items()
        }
    return BorderSums(found, sparse.csr_array(types.T @ types).toarray(), crossed)


def _section(
    values: Sparse,
    measured: Mask,
    spots: Labelled,
    rows: Ints,
    pairs: Pairs,
    types: Sparse,
    radius: float | None,
) -> Tallies:
    points, labels = spots.coordinates[rows], spots.labels[rows]
    graph = near(points, radius)
    sides = Sides.of(graph, labels, len(spots.names))
    by_side = sides.members.T.tocsr()
    sizes = np.diff(by_side.indptr)
    excess = (by_side @ values).toarray() - np.outer(sizes, values.sum(axis=0) / len(rows))
    variance = PatternScales.of(points).variances(sides.members, values)
    expressing, amounts = (by_side @ values.sign()).toarray(), (by_side @ types).toarray()
    whole = (measured[pairs.ligands] & measured[pairs.receptors]).astype(float)

    def tally(side: int) -> Tally:
        members = by_side.indices[by_side.indptr[side] : by_side.indptr[side + 1]]
        senders = members[:: 1 + len(members) // MOST_SENDERS]
        facing = graph[senders]
        facing.data = facing.data * (labels[facing.indices] == sides.facing[side])
        facing.eliminate_zeros()
        sent = values[senders].toarray()[:, pairs.ligands]
        received = (row_stochastic(facing) @ values).toarray()[:, pairs.receptors]
        together = np.einsum("ij,ij->j", sent, received).astype(float)
        apart = sent.sum(axis=0, dtype=float) * received.mean(axis=0, dtype=float)
        by_partner = excess[side], variance[side], expressing[side]
        return Tally(
            len(members), *by_partner, whole * len(senders), together, apart, amounts[side]
        )

    keys = zip(sides.own.tolist(), sides.facing.tolist(), strict=True)
    return dict(zip(keys, threaded(tally, range(len(sizes))), strict=True))


def _subunits(partners: list[Ints]) -> Ints:
    """(most subunits, partners): a partner with fewer repeats its own."""
    most = max(map(len, partners))
    return np.column_stack([np.resize(columns, most) for columns in partners])


def _of_partners(subunits: Ints, block: Sparse) -> Sparse:
    """A complex is as abundant as its scarcest subunit."""
    result = block[:, subunits[0]]
    for columns in subunits[1:]:
        result = result.minimum(block[:, columns])
    return result
