"""A result cut into its sections, with each spot under the id that its platform gave it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.entries import section_entries
from parcella.adapters.palette import stored_colours
from parcella.adapters.pixels import in_pixels
from parcella.adapters.schema import ORIGINAL_ID
from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats
from parcella.core.errors import InputError
from parcella.graphs.neighbours import rows_by_group


@dataclass(frozen=True)
class LabelledSection:
    ids: np.ndarray
    #: The domains first, then each other number of domains that was tried.
    groupings: pd.DataFrame
    colours: list[str]
    pixels: Floats
    entry: Mapping[str, Any]

    @property
    def labels(self) -> pd.Categorical:
        return self.groupings.iloc[:, 0].array


def labelled_sections(adata: AnnData, key: str) -> dict[str, LabelledSection]:
    stored = Stored(adata, key)
    sections, coordinates = stored.sections, stored.unmoved_coordinates
    colours = stored_colours(stored)
    ids, groupings = original_ids(adata), pd.DataFrame({key: stored.labels})
    for number, labels in adata.obsm.get(stored.keys.alternatives, {}).items():
        groupings[f"{key}_{number}"] = pd.Categorical.from_codes(
            labels - 1, range(1, labels.max() + 1)
        )
    entries = section_entries(adata, sections.categories)
    return {
        name: LabelledSection(
            ids[rows],
            groupings.take(rows).reset_index(drop=True),
            colours,
            in_pixels(entries[name], coordinates[rows]),
            entries[name],
        )
        for name, rows in zip(sections.categories, rows_by_group(sections.codes), strict=True)
    }


def labelled_section(adata: AnnData, key: str, name: str | None) -> LabelledSection:
    sections = labelled_sections(adata, key)
    return sections[one_section(list(sections), name)]


def one_section(names: list[str], name: str | None) -> str:
    """The section named, or the only one."""
    if name is None and len(names) == 1:
        return names[0]
    if str(name) not in names:
        raise InputError(f"Name the section, one of {names}.")
    return str(name)


def original_ids(adata: AnnData) -> np.ndarray:
    return np.asarray(adata.obs.get(ORIGINAL_ID, adata.obs_names), dtype=object)
