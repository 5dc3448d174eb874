"""Find the sections of an AnnData that lie on top of each other, and what tells them apart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from parcella.adapters import inputs
from parcella.adapters.groupings import Grouping, groupings
from parcella.adapters.interleaved import interleave
from parcella.adapters.schema import SECTION_KEY
from parcella.core.arrays import Floats, Ints
from parcella.graphs.overlap import Neighbourhood, fill_the_space

FEWEST_SPOTS, GLANCED_SPOTS = 20, 1000
#: Where coordinates and sections are stored that the data had under no key.
GLOBAL_KEY, FOUND_KEY = "spatial_global", "section_found"
OVERRULE = "library_key (--library-key) overrules this."


@dataclass(frozen=True)
class Placement:
    """Where each spot lies and in which section, with the keys that these have or will get."""

    points: Floats
    sections: pd.Categorical
    spatial_key: str
    library_key: str | None
    inferred: tuple[str, ...] = ()

    def store(self, adata: AnnData) -> None:
        if self.spatial_key not in adata.obsm:
            adata.obsm[self.spatial_key] = self.points
        if self.library_key == FOUND_KEY or (
            self.library_key and self.library_key not in adata.obs
        ):
            adata.obs[self.library_key] = self.sections


def place(adata: AnnData, points: Floats, spatial_key: str, library_key: str | None) -> Placement:
    """Without a `library_key`, the geometry shows whether there are more sections than named."""
    given = Placement(points, inputs.sections(adata, library_key), spatial_key, library_key)
    if library_key is not None or adata.n_obs < FEWEST_SPOTS:
        return given
    placement = _on_whole_slide(adata, given) if spatial_key == "spatial" else given
    while grouping := _separating(adata, placement.points, placement.sections.codes):
        placement = _divided(adata, placement, grouping)
    return placement


def placed(adata: AnnData) -> tuple[Floats, pd.Categorical]:
    """The coordinates and sections that `find_domains` would use by default."""
    placement = place(adata, inputs.coordinates(adata), "spatial", None)
    return placement.points, placement.sections


def _divided(adata: AnnData, placement: Placement, grouping: Grouping) -> Placement:
    known, sections, key = placement.sections, grouping.sections(), grouping.column
    width = len(sections.categories)
    codes, pairs = pd.factorize(known.codes.astype(np.int64) * width + sections.codes, sort=True)
    if len(pairs) > width:
        outer, inner = known.categories[pairs // width], sections.categories[pairs % width]
        names = make_index_unique(outer + "_" + inner)
        sections, key = pd.Categorical.from_codes(codes, names), None
    key = key or (FOUND_KEY if SECTION_KEY in adata.obs else SECTION_KEY)
    sentence = (
        f"Spots lie on top of each other, and {grouping.source} tells them apart: there are "
        f"{len(pairs)} sections. {OVERRULE}"
    )
    inferred = (*placement.inferred, sentence)
    return replace(placement, sections=sections, library_key=key, inferred=inferred)


def _on_whole_slide(adata: AnnData, given: Placement) -> Placement:
    """In other coordinates, if the given are local to fields that those put side by side."""
    points, frames = given.points, given.sections.codes
    if not (others := list(_other_coordinates(adata, points))):
        return given
    local = Neighbourhood.of(points, frames)
    for key, source, other in others:
        for directions in [1, 1], [1, -1]:
            shifts = other - points * directions
            fields = _fields(shifts[local.rows], points)
            if not 0 < fields.max() < len(fields) / FEWEST_SPOTS:
                continue
            if local.pass_through(fields) or local.keep_distance(fields):
                moved = Neighbourhood.of(other, frames)
                if moved.border(_fields(shifts[moved.rows], points)):
                    sentence = (
                        f"obsm['spatial'] is local to each field of view, so {source}, where the "
                        f"fields lie side by side, is used. {OVERRULE}"
                    )
                    return replace(given, points=other, spatial_key=key, inferred=(sentence,))
    return given


def _separating(adata: AnnData, points: Floats, frames: Ints) -> Grouping | None:
    """The first grouping by which spots of one frame are still sections on top of each other."""
    if (near := Neighbourhood.of(points, frames)).is_one_grid:
        return None
    glance = np.random.default_rng(0).integers(adata.n_obs, size=GLANCED_SPOTS)
    candidates = [each for each in groupings(adata) if _divides(each.codes(glance), glance)]
    passed: list[tuple[bool, int, int, Grouping]] = []
    for grouping in candidates:
        if grouping.may_number_cells and near.coincide:
            continue
        groups = grouping.codes(near.rows)
        if groups.min() < 0 or not 0 < groups.max() < len(groups) / 3:
            continue
        if near.keep_distance(groups) or interleave(adata, near, grouping, groups):
            codes = grouping.codes(slice(None))
            # A cell's number within its field also keeps its distance, but in many small groups.
            large = grouping.is_likely or codes.max() ** 2 < len(codes)
            if codes.min() >= 0 and large and fill_the_space(points, codes):
                passed.append((not grouping.is_likely, int(codes.max()), len(passed), grouping))
    return min(passed)[-1] if passed else None


def _divides(groups: Ints, rows: Ints) -> bool:
    """Whether some of these spots share a group, but not all."""
    return bool(0 < groups.max() < len(np.unique(rows)) - 1)


def _other_coordinates(adata: AnnData, points: Floats) -> Iterator[tuple[str, str, Floats]]:
    """Each with the key that it has or gets in obsm, and its name for the user."""
    stored = {(key, f"obsm[{key!r}]"): value for key, value in adata.obsm.items()}
    if len(columns := [name for name in adata.obs if "global" in str(name).lower()]) == 2:
        stored[GLOBAL_KEY, f"obs[{sorted(columns)}]"] = adata.obs[sorted(columns)]
    for (key, source), value in stored.items():
        if key != "spatial" and value.shape == points.shape == (adata.n_obs, 2):
            other = np.asarray(value)
            if other.dtype.kind in "iuf" and np.isfinite(other).all():
                yield key, source, other.astype(np.float64)


def _fields(shifts: Floats, points: Floats) -> Ints:
    """Spots that were moved by the same amount share a field."""
    coarse = np.rint((shifts - shifts[0]) / (np.ptp(points[:, 0]) / 50 or 1))
    return pd.factorize(coarse[:, 0] + 1j * coarse[:, 1])[0]
