"""Domains for Seurat and SpatialExperiment: a table, and an R function that adds it to either."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from parcella.adapters.inputs import original_ids
from parcella.adapters.palette import stored_colours
from parcella.adapters.stored import Stored
from parcella.io.exports.by_section import confidences, level_columns
from parcella.io.exports.writing import whole_file, write_csv

TABLE, SCRIPT = "domains_for_r.csv", "add_domains.R"


def write_r(adata: AnnData, folder: str | Path, *, key: str = "domain") -> list[Path]:
    """Write what it takes to add the domains to a Seurat object or a SpatialExperiment in R.

    Parameters
    ----------
    adata
        The data, after `find_domains`.
    folder
        Where the files go. It is made if it does not exist.
    key
        The column of `obs` that holds the domains.

    Returns
    -------
    The paths of two files. `domains_for_r.csv` has each spot's domain with its colour and
    confidence, and its domain at every other level. `add_domains.R` defines the R
    function `add_domains`, which puts these into an object.

    Examples
    --------
    >>> parcella.io.write_r(adata, "out")

    Then, in R::

        source("out/add_domains.R")
        object <- add_domains(object, "out/domains_for_r.csv")
    """
    stored = Stored(adata, key)
    codes, levels = stored.labels.codes, level_columns(stored)
    places = {"spot": original_ids(adata), "section": stored.sections}
    looks = {
        "order": pd.arrays.IntegerArray(codes.astype(np.int32) + 1, codes < 0),
        "colour": pd.Categorical(stored_colours(stored)).take(codes, allow_fill=True),
    }
    levels.insert(1, stored.keys.confidence, confidences(stored))
    write_csv(pd.concat([pd.DataFrame(places | looks), levels], axis=1), Path(folder, TABLE))
    with whole_file(Path(folder, SCRIPT)) as draft:
        draft.write_bytes(files("parcella.io.exports").joinpath(SCRIPT).read_bytes())
    return [Path(folder, TABLE), Path(folder, SCRIPT)]
