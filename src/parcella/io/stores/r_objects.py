"""Seurat and SpatialExperiment objects in `.rds` and `.rda` files, read without R."""

import logging
import warnings
from pathlib import Path

from anndata import AnnData
from rdata.parser import parse_file

from parcella.adapters.schema import READ_INFERRED
from parcella.core.errors import InputError
from parcella.io.assemble import with_unique_names
from parcella.io.files import naming, reading
from parcella.io.joining import stack
from parcella.io.stores.annotated import with_coordinates, with_unique_ids
from parcella.io.stores.bioconductor import is_experiment, read_experiment
from parcella.io.stores.r_values import RValue
from parcella.io.stores.seurat import is_seurat, read_seurat

# rdata has no class for its errors, so this is named around its own call alone.
RDATA_COMPLAINT = Exception


def read_object(path: Path, table_key: str | None = None, placed: bool = True) -> AnnData:
    """`table_key` names an assay, or one of the objects that were saved together.

    A list of objects is read as several sections. Unless `placed`, it needs no coordinates.
    """
    with warnings.catch_warnings(action="ignore"):  # about the file's suffix, and repeated names
        saved = _parsed(path)
        objects = _objects_in(saved)
        if table_key in objects:
            objects, table_key = {table_key: objects[table_key]}, None
        if not objects:
            raise InputError(f"{path}: it holds no Seurat or SpatialExperiment object.")
        if len(objects) > 1 and not saved.elements:
            raise InputError(
                f"{path}: choose one of the objects {list(objects)} with table_key (--table-key)."
            )
        parts = {name: _read(path, value, table_key, placed) for name, value in objects.items()}
    said = [each for part in parts.values() for each in part.uns.pop(READ_INFERRED, ())]
    for sentence in dict.fromkeys(said):
        logging.getLogger("parcella").info("%s: %s", path, sentence)
    adata = stack(parts) if len(parts) > 1 else next(iter(parts.values()))
    if said:
        adata.uns[READ_INFERRED] = [*dict.fromkeys(said), *adata.uns.get(READ_INFERRED, ())]
    return adata


def _parsed(path: Path) -> RValue:
    with reading(path, RDATA_COMPLAINT):
        try:
            return RValue(parse_file(path).object)
        except (NotImplementedError, ValueError) as error:
            raise InputError(
                f"{path}: it is damaged, or holds a part that only R can read ({error}). In "
                "Seurat that can be a cached index, which `object@neighbors <- list()` removes."
            ) from error


def _objects_in(saved: RValue) -> dict[str, RValue]:
    values = saved.named or {"": saved}
    return {
        name: value for name, value in values.items() if is_seurat(value) or is_experiment(value)
    }


def _read(path: Path, value: RValue, assay: str | None, placed: bool) -> AnnData:
    with naming(path):
        adata = (read_seurat if is_seurat(value) else read_experiment)(value, assay)
    adata.var = with_unique_names(adata.var)
    return with_coordinates(path, with_unique_ids(adata), "spatial" if placed else "")
