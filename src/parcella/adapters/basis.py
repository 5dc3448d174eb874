"""The genes, loadings and calibration behind a result's features, in an AnnData."""

from collections.abc import Mapping
from dataclasses import astuple
from typing import Any

import numpy as np
from anndata import AnnData

from parcella.adapters.schema import Keys
from parcella.adapters.stored import Stored
from parcella.core.arrays import Floats
from parcella.features.extraction import Basis, Calibration
from parcella.features.signal import Strength
from parcella.features.standardise import Scaling


def store_basis(adata: AnnData, keys: Keys, basis: Basis | None) -> None:
    for key in keys.loadings, keys.scaling:
        adata.varm.pop(key, None)
    if basis is not None:
        adata.varm[keys.loadings] = np.zeros((adata.n_vars, basis.loadings.shape[1]), np.float32)
        adata.varm[keys.loadings][basis.genes] = basis.loadings
        if basis.calibration is not None:
            adata.varm[keys.scaling] = by_gene(basis.calibration)


def by_gene(calibration: Calibration) -> Floats:
    """(genes, 3): the centre, the inverse of the spread, and the share of all counts."""
    scaling = calibration.scaling
    return np.column_stack([scaling.centre, scaling.inverse_sd, calibration.shares])


def calibration_record(basis: Basis | None) -> dict[str, Floats]:
    """The arrays of the calibration that are not by gene."""
    if basis is None or (calibration := basis.calibration) is None:
        return {}
    record = {"centre": calibration.centre, "scales": calibration.scales}
    if calibration.strength is not None:
        record["strength"] = np.array(astuple(calibration.strength))
    return record


def calibration_of(genes: Floats | None, record: Mapping[str, Any]) -> Calibration | None:
    """From what `by_gene` and `calibration_record` gave, which format 1 lacks."""
    if genes is None or "centre" not in record:
        return None
    centre, inverse_sd, shares = np.asarray(genes).T
    strength = Strength(*record["strength"]) if "strength" in record else None
    return Calibration(
        Scaling(centre, inverse_sd), shares, strength, record["centre"], record["scales"]
    )


def stored_basis(stored: Stored) -> Basis | None:
    """The genes and loadings that a run used, if it began from counts."""
    varm, keys = stored.adata.varm, stored.keys
    if (loadings := varm.get(keys.loadings)) is None:
        return None
    genes = np.flatnonzero(loadings.any(axis=1))
    calibration = calibration_of(varm.get(keys.scaling), stored.record.calibration)
    return Basis(genes, np.asarray(loadings[genes]), calibration)
