import numpy as np
import pytest
import scanpy as sc
from anndata import AnnData
from scipy import sparse

from parcella.adapters import inputs
from parcella.core.errors import InputError


@pytest.mark.parametrize("total", [None, 1e4, 1e6])
@pytest.mark.parametrize("base", ["not logged", None, 2, 10])
def test_counts_come_back_from_what_scanpy_made_of_them(layered, total, base):
    counts = layered.X.toarray()
    adata = AnnData(sparse.csr_matrix(layered.X))
    sc.pp.normalize_total(adata, target_sum=total)
    if base != "not logged":
        sc.pp.log1p(adata, base=base)
    np.testing.assert_array_equal(inputs.counts(adata).read().toarray(), counts)


def test_logged_counts_that_were_never_normalised_come_back(layered):
    adata = AnnData(np.log1p(layered.X.toarray()))
    np.testing.assert_array_equal(inputs.counts(adata).read().toarray(), layered.X.toarray())


def test_intensities_stay_and_their_logarithms_are_undone():
    values = np.random.default_rng(0).lognormal(4, 1, (200, 20)).astype(np.float32)
    np.testing.assert_array_equal(inputs.counts(AnnData(values)).read().toarray(), values)
    undone = inputs.counts(AnnData(np.log1p(values))).read().toarray()
    np.testing.assert_allclose(undone, values, rtol=1e-4)


@pytest.mark.parametrize("keep", ["layer", "raw", "nothing"])
def test_scaled_values_give_way_to_their_counts(layered, keep):
    counts = layered.X.toarray()
    if keep == "layer":
        layered.layers["counts"] = layered.X.copy()
    if keep == "raw":
        layered.raw = layered.copy()
    layered.X = counts - counts.mean(axis=0)
    if keep == "nothing":
        with pytest.raises(InputError, match="scaled"):
            inputs.counts(layered)
    else:
        np.testing.assert_array_equal(inputs.counts(layered).read().toarray(), counts)
