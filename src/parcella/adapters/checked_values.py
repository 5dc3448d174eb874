"""The one form in which values are worked on."""

from typing import Any

import numpy as np
from scipy import sparse

from parcella.core.arrays import Sparse
from parcella.core.errors import InputError


def checked(stored: Any, name: str) -> Sparse:
    """In float32 CSR form, finite and without stored zeros. It may share the caller's memory."""
    if not sparse.issparse(stored):
        stored = sparse.csr_array(np.asarray(stored, dtype=np.float32))
    stored = stored.tocsr()
    # With wider indices than it needs, scipy copies them all whenever rows are taken.
    indices = sparse.safely_cast_index_arrays(stored, sparse.get_index_dtype(maxval=stored.nnz))
    values = sparse.csr_array((stored.data.astype(np.float32, copy=False), *indices), stored.shape)
    if not np.isfinite([values.data.min(initial=0), values.data.max(initial=0)]).all():
        raise InputError(f"{name} holds NaN or infinite values.")
    if not (values.has_canonical_format and values.data.all()):
        # By way of the columns, sorting takes half the time.
        values = values.copy() if values.has_sorted_indices else values.tocsc().tocsr()
        values.sum_duplicates()
        values.eliminate_zeros()
    return values
