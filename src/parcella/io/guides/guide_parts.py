"""read_guide: from whatever the user gave as a guide to one name for each guided spot."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parcella.adapters import inputs
from parcella.adapters.guided import Guide
from parcella.adapters.intake import Intake
from parcella.core.arrays import CODE
from parcella.core.errors import InputError
from parcella.io.files import ends_in, is_table, naming
from parcella.io.guides.marker_guides import marker_pairs, marker_scores
from parcella.io.guides.spellings import domain_names
from parcella.io.guides.spot_ids import by_id
from parcella.io.guides.target import Target

DRAWINGS = ".geojson", ".json"


def read_guide(guide: Any, intake: Intake) -> Guide:
    """Of several parts that label one spot, the last holds."""
    target = Target(intake)
    found = list(_parts(guide, target))
    by_row = [part for parts, _ in found for part in parts]
    by_gene = [part for _, parts in found for part in parts]
    if not any(map(len, by_row + by_gene)):
        raise InputError("The guide labels no spot.")
    given = [_categorical(part) for part in by_row + by_gene]
    names = domain_names(pd.api.types.union_categoricals(given), target.warn)
    *own, _ = np.split(names.codes, np.cumsum(list(map(len, given))))

    everywhere = np.full(intake.adata.n_obs, -1, CODE)
    for part, codes in zip(by_row, own, strict=False):
        everywhere[part.index[codes >= 0]] = codes[codes >= 0]
    labels = everywhere[intake.study.rows]
    if left_out := (everywhere >= 0).sum() - (labels >= 0).sum():
        target.warn(f"{left_out:,} guided spots are masked or left out, and guide nothing.")
    scores, markers = None, pd.Series(dtype=CODE)
    if by_gene:
        markers = pd.Series(np.concatenate(own[len(by_row) :]), pd.concat(by_gene).index)
    if (markers >= 0).any():
        scores, markers = marker_scores(markers[markers >= 0], len(names.categories), target)
    elif labels.max() < 0:
        raise InputError("The guide labels no spot.")
    return Guide(list(names.categories), labels, scores, markers, target.notes)


def _categorical(part: pd.Series) -> pd.Categorical:
    """With text for categories, in the user's order if there is one."""
    given = pd.Categorical(part)
    codes, distinct = pd.factorize(pd.Index(list(map(str, given.categories)), dtype=object))
    return pd.Categorical.from_codes(np.append(codes, -1)[given.codes], distinct)


def _parts(guide: Any, target: Target) -> Iterator[tuple[list[pd.Series], list[pd.Series]]]:
    """Names by row, and names by marker gene."""
    if isinstance(guide, str) and guide in target.adata.obs:
        column = target.adata.obs[guide].reset_index(drop=True)
        yield [(column if target.section is None else column[target.rows]).dropna()], []
    elif isinstance(guide, Path | pd.DataFrame) or _is_file(guide):
        yield _from_file_or_table(guide, target)
    elif isinstance(guide, str):
        inputs.column(target.adata, guide)
    elif isinstance(guide, pd.Series):
        with naming("guide"):
            yield [by_id(guide.dropna(), target)] if guide.notna().any() else [], []
    elif isinstance(guide, Mapping) and not any(_is_part(part, target) for part in guide.values()):
        yield [], [marker_pairs(guide)]
    elif isinstance(guide, Mapping):
        for section, part in guide.items():
            yield from _parts(part, replace(target, section=str(section)))
    elif isinstance(guide, list | tuple):
        for part in guide:
            yield from _parts(part, target)
    else:
        raise InputError(
            "A guide is a column of obs, a file, a table, or a dict of marker genes or of each "
            f"section's file, not {type(guide).__name__}."
        )


def _is_file(guide: object) -> bool:
    return isinstance(guide, str) and (is_table(Path(guide)) or ends_in(Path(guide), *DRAWINGS))


def _is_part(value: object, target: Target) -> bool:
    """Whether a dict's value is a section's guide, and not a domain's genes."""
    if isinstance(value, list | tuple):
        return any(_is_part(each, target) for each in value)
    if isinstance(value, pd.Series):
        return not pd.api.types.is_integer_dtype(value.index)
    is_column = isinstance(value, str) and value in target.adata.obs
    is_gene = isinstance(value, str) and value in target.adata.var_names
    return isinstance(value, Path | pd.DataFrame) or _is_file(value) or (is_column and not is_gene)


def _from_file_or_table(
    guide: str | Path | pd.DataFrame, target: Target
) -> tuple[list[pd.Series], list[pd.Series]]:
    # Imported here, so that a run without a guide does not wait for shapely.
    from parcella.io.guides.drawings import from_qupath
    from parcella.io.guides.guide_tables import from_table, read_guide_table

    if isinstance(guide, pd.DataFrame):
        with naming("guide"):
            return from_table(guide, target)
    if ends_in(path := Path(guide).expanduser(), *DRAWINGS):
        return [from_qupath(path, target)], []
    if not is_table(path):
        raise InputError(f"{path}: a guide's file is a table (such as .csv) or GeoJSON.")
    table = read_guide_table(path)
    with naming(path):
        return from_table(table, target)
