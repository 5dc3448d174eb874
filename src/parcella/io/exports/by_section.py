"""A result cut into its sections, with each spot under the id that its platform gave it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.entries import section_entries
from parcella.adapters.inputs import original_ids
from parcella.adapters.palette import stored_colours
from parcella.adapters.pixels import in_pixels
from parcella.adapters.stored import Stored
from parcella.adapters.stored_levels import all_levels
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.graphs.neighbours import rows_by_group
from parcella.io.exports.platform_ids import XENIUM_COLUMNS, visium_barcodes, xenium_ids


@dataclass(frozen=True)
class LabelledSection:
    ids: np.ndarray
    #: The columns of obs that Xenium gave.
    cells: pd.DataFrame
    groupings: pd.DataFrame
    colours: list[str]
    pixels: Floats
    entry: Mapping[str, Any]

    @property
    def labels(self) -> pd.Categorical:
        return self.groupings.iloc[:, 0].array

    @cached_property
    def barcodes(self) -> np.ndarray | None:
        """As Loupe Browser knows them, if this is a Visium section."""
        return self._own_on("Visium", visium_barcodes(self.ids))

    @cached_property
    def cell_ids(self) -> np.ndarray | None:
        """As Xenium Explorer knows them, if this is a Xenium section."""
        return self._own_on("Xenium", xenium_ids(self.ids, self.cells))

    def _own_on(self, platform: str, found: np.ndarray | None) -> np.ndarray | None:
        is_own = str(self.entry["metadata"].get("platform")).startswith(platform)
        return self.ids if found is None and is_own else found


def labelled_sections(adata: AnnData, key: str) -> Iterator[tuple[str, LabelledSection]]:
    stored = Stored(adata, key)
    sections, coordinates = stored.sections, stored.unmoved_coordinates
    colours = stored_colours(stored)
    ids, groupings = original_ids(adata), level_columns(stored)
    cells = adata.obs.filter(list(XENIUM_COLUMNS))
    entries = section_entries(adata, sections.categories)
    for name, rows in zip(sections.categories, rows_by_group(sections.codes), strict=True):
        section = LabelledSection(
            np.asarray(ids[rows]),
            cells.iloc[rows],
            groupings.take(rows).reset_index(drop=True),
            colours,
            in_pixels(entries[name], coordinates[rows]),
            entries[name],
        )
        yield name, section


def labelled_section(adata: AnnData, key: str, name: str | None) -> LabelledSection:
    wanted = one_section(list(Stored(adata, key).sections.categories), name)
    return next(section for own, section in labelled_sections(adata, key) if own == wanted)


def one_section(names: list[str], name: str | None) -> str:
    """The section named, or the only one."""
    if name is None and len(names) == 1:
        return names[0]
    if str(name) not in names:
        raise InputError(f"Name the section, one of {names}.")
    return str(name)


def level_columns(stored: Stored) -> pd.DataFrame:
    """The domains first, then the other levels from coarse to fine."""
    others = {key: level.labels for key, level in all_levels(stored).items()}
    return pd.DataFrame({stored.key: stored.labels} | others)


def confidences(stored: Stored) -> np.ndarray:
    """NaN for a labelling that Parcella did not make."""
    obs, key = stored.adata.obs, stored.keys.confidence
    return obs[key].to_numpy() if key in obs else np.full(len(obs), np.nan)
