"""Refuse a section that no method could use, while the file it came from is still known."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from parcella.adapters import inputs
from parcella.adapters.matrices import is_on_disk
from parcella.core.errors import InputError


def is_blank(adata: AnnData) -> bool:
    """Whether a file has no spots, or nothing measured at them."""
    return adata.n_obs == 0 or (adata.n_vars == 0 and not _is_embedded(adata))


def check_section(adata: AnnData, *, alone: bool) -> None:
    """Among other sections, one that is too small is kept for `find_domains` to leave out."""
    if alone and adata.n_obs < 2:
        raise InputError(f"it has {'one spot' if adata.n_obs else 'no spots'}; domains need more.")
    embedded = _is_embedded(adata)
    if adata.n_vars < 2 and not embedded:
        raise InputError(f"it has {'one gene' if adata.n_vars else 'no genes'}; domains need more.")
    coordinates = inputs.coordinates(adata)
    if alone and not (coordinates[1:] != coordinates[:-1]).any():
        raise InputError("all spots lie at one point.")
    # Beside layers or embeddings, X may not be what the user means to use.
    if adata.X is not None and not (inputs.layer_names(adata) or embedded or is_on_disk(adata.X)):
        values = adata.X.data if sparse.issparse(adata.X) else np.asarray(adata.X)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise InputError("the counts hold NaN or infinite values.")


def _is_embedded(adata: AnnData) -> bool:
    return any(key != "spatial" for key in adata.obsm)
