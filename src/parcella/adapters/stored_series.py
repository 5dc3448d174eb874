"""Read back a series of sections that lie above each other."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from anndata import AnnData

from parcella.adapters import inputs
from parcella.adapters.aligned import Levels, levels_of
from parcella.adapters.entries import microns_per_unit
from parcella.adapters.schema import ALIGNED_KEY, Alignment, Source
from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats
from parcella.core.errors import InputError


@dataclass(frozen=True)
class StoredSeries:
    """All rows of an AnnData, level by level. `points` are in `unit`."""

    points: Floats
    levels: Levels
    unit: str
    #: None where the user's own coordinates stack the sections.
    alignment: Alignment | None

    @classmethod
    def find(cls, adata: AnnData, key: str) -> StoredSeries | None:
        """The stack that the domains under `key` were stitched in, or else that of `align`."""
        source = Stored(adata, key).params if key in adata.obs else Source()
        if not source.stitch:
            if (alignment := inputs.alignment_of(adata)) is None:
                return None
            source = Source(spatial_key=ALIGNED_KEY, library_key=alignment.library_key)
        points = inputs.coordinates(adata, source.spatial_key)
        sections = inputs.sections(adata, source.library_key)
        levels = levels_of(adata, source, np.arange(adata.n_obs), sections, points, near=0)
        if levels is None:
            return None
        if alignment := inputs.alignment_of(adata, source.spatial_key):
            return cls(points, levels, alignment.unit, alignment)
        # Stitched coordinates may be in any unit; only "spatial" is known to be in the images'.
        scales = set((microns_per_unit(adata, sections.categories) or {}).values())
        if source.spatial_key == "spatial" and len(scales) == 1:
            return cls(points * scales.pop(), levels, "µm", None)
        return cls(points, levels, "coordinate units", None)

    @classmethod
    def of(cls, adata: AnnData, key: str) -> StoredSeries:
        if (series := cls.find(adata, key)) is None:
            raise InputError("There are no sections above each other: run parcella.align first.")
        return series

    @property
    def z_given(self) -> bool:
        return self.alignment is None or bool(self.alignment.z_given)

    @cached_property
    def heights(self) -> Floats:
        return np.array([self.points[rows, 2].mean() for rows in self.levels.rows])

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The levels that are joined, the lower first."""
        stacks = self.levels.stacks
        return [(i, j) for i, j in pairwise(range(len(stacks))) if stacks[i] == stacks[j]]

    @property
    def previous(self) -> dict[int, int]:
        """For a level, the one that it is joined to below, or that it was found not to fit on."""
        places = {name: i for i, name in enumerate(self.levels.names)}
        rows = self._table.items()
        tried = {places[name]: places[row.previous] for name, row in rows if row.previous in places}
        return tried | {upper: lower for lower, upper in self.pairs}

    def title(self, level: int) -> str:
        z = f", z = {self.heights[level]:,.6g}{' µm' * (self.unit == 'µm')}"
        return self.levels.names[level] + z * self.z_given

    def verdict(self, level: int) -> str:
        """What `align` found for a level, if anything."""
        row = self._table.get(self.levels.names[level])
        if row is None or not row.previous:
            return ""
        scores = f"agreement {row.agreement:.2f}, overlap {row.overlap:.0%}"
        return scores if row.joined else f"not joined: {scores}"

    @cached_property
    def _table(self) -> dict[str, Any]:
        rows = self.alignment.sections.itertuples() if self.alignment else ()
        return {row.section: row for row in rows if row.section in self.levels.names}
