"""The rows of an AnnData that a study uses, and why the others are left out."""

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters import inputs
from parcella.core.arrays import ROW, Floats, Ints
from parcella.core.errors import InputError
from parcella.core.matrix import Matrix
from parcella.graphs.neighbours import rows_by_group

TISSUE_KEY = "in_tissue"
FEWEST_SPOTS = 3
FIRST_LOOK_SPOTS = 16


def kept_rows(adata: AnnData, mask: str | None) -> Ints:
    """The rows that the mask keeps."""
    if adata.isbacked and adata.is_view:
        raise InputError("A subset of a backed AnnData cannot take results: pass copy=True.")
    rows = np.arange(adata.n_obs, dtype=ROW)
    if mask is not None:
        keep = inputs.column(adata, mask)
        if not keep.isin([True, False]).all():
            raise InputError(f"The mask obs[{mask!r}] must be True (keep) or False for every spot.")
        rows = rows[keep.to_numpy(bool)]
    if len(rows) < FEWEST_SPOTS:
        where = "there are" if mask is None else f"the mask obs[{mask!r}] keeps"
        raise InputError(f"Domains need at least {FEWEST_SPOTS} spots, and {where} {len(rows)}.")
    return rows


def on_tissue(adata: AnnData, rows: Ints) -> tuple[Ints, list[str]]:
    """Without the rows that Space Ranger's flag puts off the tissue, unless that is all of them."""
    if TISSUE_KEY not in adata.obs:
        return rows, []
    flags = inputs.names(adata, TISSUE_KEY)[rows]
    off = flags.isin([flag for flag in flags.categories if flag.lower() in ("0", "0.0", "false")])
    if off.all() or not off.any():
        return rows, []
    return rows[~off], [
        f"{off.sum():,} spots are off the tissue ({TISSUE_KEY} 0) and get no domain."
    ]


def in_usable_sections(
    rows: Ints, sections: pd.Categorical, values: Matrix | Floats, points: Floats, stitch: bool
) -> tuple[Ints, list[str]]:
    """The rows in sections that can hold domains, and a sentence on each other section."""
    groups = framed(rows, sections, stitch=False)
    if all((points[own] == points[rows[0]]).all() for own in groups):
        raise InputError("All spots lie at one point: check the coordinates.")
    flaws = {
        sections[own[0]]: flaw
        for own in groups
        # A stitched section finds its neighbours in the others.
        if (flaw := _without_counts(values, own) or (not stitch and _without_room(points[own])))
    }
    if len(flaws) == len(groups):
        name, flaw = next(iter(flaws.items()))
        which = f"No section can be used: {name!r}, for one," if groups[1:] else "The section"
        raise InputError(f"{which} {flaw}.")
    sentences = [f"Section {name!r} {flaw}, so it is left out." for name, flaw in flaws.items()]
    return rows[~sections[rows].isin(list(flaws))] if flaws else rows, sentences


def framed(rows: Ints, sections: pd.Categorical, stitch: bool) -> list[Ints]:
    """The given rows of each frame."""
    return [rows] if stitch else [rows[own] for own in rows_by_group(sections.codes[rows])]


def _without_counts(values: Matrix | Floats, rows: Ints) -> str | None:
    if not isinstance(values, Matrix) or values[rows[:FIRST_LOOK_SPOTS]].read().nnz:
        return None
    return None if any(values[rows].map(lambda block: block.nnz)) else "has no counts"


def _without_room(points: Floats) -> str | None:
    if len(points) < FEWEST_SPOTS:
        return f"has fewer than {FEWEST_SPOTS} spots"
    return "has all its spots at one point" if (points == points[0]).all() else None
