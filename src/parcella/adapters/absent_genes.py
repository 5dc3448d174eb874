"""Tell whether sections lack genes because they were not detected, or because nobody looked.

Both judgements compare what a section saw with what the other sections lead one to expect.
"""

from collections.abc import Iterable, Iterator
from textwrap import shorten
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from parcella.core.arrays import Floats, Ints, Mask, Sparse
from parcella.core.errors import InputError
from parcella.core.panels import distinct_rows

AbsentGenes = Literal["zero", "missing"]

# A gene that is expected in this many spots would hardly be missed by chance.
SURELY_SEEN = 10
# Tissues do differ in a few of those, as patients do in their antibody and Y-chromosome genes.
MOST_LACKED = 0.05
# The list of a trimmed file reaches down to genes in this few spots, scanpy's usual `min_cells`.
BARELY_SEEN = 3
# Another organ lacks about twice as many such genes as it barely has, and a field of view may lack
# a few of a small panel's markers.
LACKED_PER_BARELY_SEEN, FEWEST_LACKED = 5, 50
ROUNDS = 10

MEANINGS = {
    "zero": "They count as zeros there",
    "missing": "They count as not measured there, so they are tested in the other sections only "
    "and are not used to find domains",
}
EVIDENCE = {
    "zero": "because they are nearly all too rare elsewhere to be expected",
    "missing": "because the counts do not show that they were left out as undetected",
}


def require_meaning(stated: object) -> None:
    if stated not in (None, *get_args(AbsentGenes)):
        raise InputError(f"Absent genes are 'zero' or 'missing', not {stated!r}.")


def sightings(by_section: Iterable[Ints]) -> Sparse:
    """In how many spots each gene was seen: (sections, genes)."""
    rows = [sparse.csr_array(row[None], dtype=np.float32) for row in by_section]
    return sparse.vstack(rows, format="csr")


def were_filled_in(seen: Sparse) -> bool:
    """Whether a join put zeros in place of the genes that some section did not list.

    A tissue that lacks genes has traces of many others. Zeros that were filled in have no such
    fringe.
    """
    for own, sure in _surely_seen(seen, seen.sign()):
        lacked, barely = (own[sure] == 0).sum(), ((own > 0) & (own <= BARELY_SEEN))[sure].sum()
        if lacked >= max(FEWEST_LACKED, LACKED_PER_BARELY_SEEN * barely):
            return True
    return False


def left_out_as_undetected(listed: Mask, seen: Sparse) -> Mask:
    """For each section, whether its counts show that the genes it does not list were undetected.

    Sections with the same list are judged together.
    """
    lists, listed = distinct_rows(listed)
    members = np.ones(len(lists), np.float32), (lists, np.arange(len(lists)))
    judged = _surely_seen(sparse.csr_array(members) @ seen, sparse.csr_array(listed, dtype="f"))
    verdicts = [_is_trimmed(*pair, own) for pair, own in zip(judged, listed, strict=True)]
    return np.array(verdicts)[lists]


def on_absent_genes(
    names: Iterable[str], listed: Mask, zero: Mask, overruling: str | None
) -> list[str]:
    """What was decided. `overruling` says how to state the opposite, which goes into its `{}`."""
    sentences, sections = [], np.array(list(names))
    for kind, other, chosen in ("zero", "missing", zero), ("missing", "zero", ~zero):
        if (chosen := chosen & ~listed.all(axis=1)).any():
            why = overruling and f"{EVIDENCE[kind]}. If that is wrong, {overruling.format(other)}"
            sentences.append(
                f"{(~listed[chosen].all(axis=0)).sum():,} of {listed.shape[1]:,} genes are absent "
                f"from one or more of the sections {shorten(', '.join(sections[chosen]), 100)}. "
                f"{MEANINGS[kind]}, {why or 'as asked'}."
            )
    return sentences


def _surely_seen(seen: Sparse, listed: Sparse) -> Iterator[tuple[Floats, Mask]]:
    """Each section's sightings, and the genes that it should have by a fit of size × rate."""
    # A trimmed file lists a gene only if it saw it, so the first sighting says nothing of a rate.
    of_section = seen.sum(axis=1) - np.diff(seen.indptr)
    of_gene = seen.sum(axis=0) - np.bincount(seen.indices, minlength=seen.shape[1])
    sizes = np.ones(len(of_section), np.float32)
    for _ in range(ROUNDS):
        rates = (of_gene / (sizes @ listed).clip(1e-12)).astype(np.float32)
        sizes = (of_section / (listed @ rates).clip(1e-12)).astype(np.float32)
    for row, size in enumerate(sizes):
        yield seen[row : row + 1].toarray()[0], size * rates >= SURELY_SEEN


def _is_trimmed(seen: Floats, sure: Mask, listed: Mask) -> bool:
    lacked = (sure & ~listed).sum()
    lacks_rare_genes = 2 * lacked < (~listed).sum()
    has_common_genes = lacked <= MOST_LACKED * sure.sum()
    lists_rare_genes = ((seen > 0) & (seen <= BARELY_SEEN)).any()
    # It may list some undetected genes all the same, if spots were dropped after the genes were.
    lists_few_unseen = (seen[listed] == 0).sum() <= (seen == 1).sum()
    return bool(lacks_rare_genes and has_common_genes and lists_rare_genes and lists_few_unseen)
