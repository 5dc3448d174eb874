"""Read a reference of cell types: labelled cells without coordinates, or a table of means."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from parcella.core.errors import InputError
from parcella.io.assemble import Counts, with_unique_names
from parcella.io.files import ends_in, is_table, reading
from parcella.io.layouts import Options, whole_section
from parcella.io.platforms import tenx
from parcella.io.stores.streaming import choose_opener
from parcella.io.tables import text
from parcella.io.tables.count_table import read_count_table
from parcella.io.tables.headed import read_columns
from parcella.io.tables.two_tables import may_hold_counts, sides_of

LABELS = "cell_type"


def load_reference(
    source: AnnData | pd.DataFrame | str | PathLike[str],
    labels: str | PathLike[str],
    genes: pd.Index,
) -> tuple[AnnData, str | None]:
    """Cells and their column of types, or a row of means for each type and None.

    The tissue's `genes` show which way round a table lies.
    """
    if isinstance(source, AnnData):
        found = source
    elif isinstance(source, pd.DataFrame):
        found = _from_frame(source, str(labels), genes)
    elif isinstance(source, str | PathLike):
        found = _from_file(Path(source), str(labels), genes)
    else:
        raise InputError(
            f"A reference is an AnnData, a table or a path, not {type(source).__name__}."
        )
    if labels not in found.obs and is_table(Path(labels)):
        obs = pd.DataFrame({LABELS: _labels_of(found.obs_names, Path(labels))}, found.obs_names)
        return AnnData(found.X, obs, found.var), LABELS
    is_tabular = isinstance(source, pd.DataFrame) or (
        found is not source and is_table(Path(source))
    )
    if labels in found.obs or not is_tabular:
        return found, str(labels)
    if found.X.min() < 0 or not np.isfinite(found.X.data).all():
        raise InputError(
            "A table of mean profiles holds counts, and no negative or missing values."
        )
    return found, None


def _from_frame(table: pd.DataFrame, labels: str, genes: pd.Index) -> AnnData:
    types = table[labels].to_numpy() if labels in table else None
    if (numbers := table.select_dtypes("number").drop(columns=labels, errors="ignore")).empty:
        raise InputError("The reference table holds no numbers.")
    if types is None and _shared(table.index, genes) > _shared(table.columns, genes):
        numbers = numbers.T
    values = sparse.csr_array(numbers.to_numpy(np.float32))
    found = _annotated(values, numbers.index, pd.DataFrame(index=numbers.columns.astype(str)))
    if types is not None:
        found.obs[labels] = types
    return found


def _from_file(path: Path, labels: str, genes: pd.Index) -> AnnData:
    with reading(path):
        path.stat()
    if section := whole_section(path, Options(spatial_key="")):
        opener = choose_opener([path], None, False) if section.is_store else None
        return section.read(opener) if section.is_store else section.read()
    if path.is_dir():
        path = next((file for file in sorted(path.iterdir()) if tenx.is_matrix(file)), path)
    if not may_hold_counts(path):
        raise InputError(f"{path}: this is not a format that Parcella reads a reference from.")
    key = text.key(labels)
    if (
        is_table(path)
        and not ends_in(path, ".parquet")
        and text.find_header(path, lambda keys: key in keys)
    ):
        table = read_count_table(path, {key})
        found = _annotated(table.values, table.rows.to_pylist(), pd.DataFrame(index=table.columns))
        found.obs[labels] = table.labels[key].to_pylist()
        return found
    side: Counts = max(sides_of(path), key=lambda side: _shared(side.genes.index, genes))
    return _annotated(side.values, side.spots.to_pylist(), side.genes)


def _labels_of(cells: pd.Index, path: Path) -> np.ndarray:
    table = read_columns(path, lambda keys: len(keys) > 1, "the cells' ids and their types")
    ids, *_, types = (column.to_pylist() for column in table.columns.values())
    found = pd.Series(types, ids).groupby(level=0).first().reindex(cells)
    if found.isna().all():
        raise InputError(f"{path}: its ids, such as {ids[0]!r}, are not like {cells[0]!r}.")
    return found.to_numpy()


def _annotated(values: sparse.csr_array, rows: pd.Index | list[str], var: pd.DataFrame) -> AnnData:
    obs = with_unique_names(pd.DataFrame(index=pd.Index(rows).astype(str)))
    return AnnData(sparse.csr_matrix(values), obs, with_unique_names(var))


def _shared(names: pd.Index, genes: pd.Index) -> int:
    return int(names.astype(str).str.upper().isin(genes.str.upper()).sum())
