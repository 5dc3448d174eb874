from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from scipy.spatial.distance import jensenshannon

TYPES = ["Large", "Medium", "Small", "Rare"]
SIZES = np.array([800, 400, 200, 300])


def _annotated(counts, **parts):
    adata = AnnData(sparse.csr_matrix(counts, dtype=np.float32), **parts)
    adata.var_names = [f"GENE{i}" for i in range(adata.n_vars)]
    return adata


def _world(n_genes=120, side=20, capture=0.6, depth=1.0, cells=8, patchy=True, absent=(), seed=0):
    """A reference, and spots on a grid whose genes are captured at other rates."""
    rng = np.random.default_rng(seed)
    means = rng.gamma(2, 1, n_genes) * np.where(np.arange(n_genes) % 6 == np.c_[0:4], 8, 1)
    means *= (SIZES / means.sum(axis=1))[:, None]
    types = np.repeat(range(4), 60)
    obs = pd.DataFrame({"cell_type": pd.Categorical.from_codes(types, TYPES)}).rename(index=str)
    reference = _annotated(rng.poisson(means[types]), obs=obs)
    points = np.indices((side, side)).reshape(2, -1).T.astype(float)
    angles = 2 * np.pi * points / side
    odds = np.exp(1.5 * patchy * np.hstack([np.sin(angles), -np.sin(angles)]))
    odds *= ~np.isin(TYPES, absent)
    held = rng.multinomial(cells, odds / odds.sum(axis=1, keepdims=True))
    counts = rng.poisson(depth * held @ means * np.exp(rng.normal(0, capture, n_genes)))
    spots = _annotated(counts, obsm={"spatial": points})
    truth = pd.DataFrame(held / cells, spots.obs_names, TYPES)

    def divergence(adata=spots):
        found = adata.obsm["cell_types"][TYPES].to_numpy(float)
        return np.mean(jensenshannon(truth, found, 2, axis=1) ** 2)

    return SimpleNamespace(spots=spots, reference=reference, truth=truth, divergence=divergence)


@pytest.fixture
def make_world():
    return _world


@pytest.fixture
def world():
    return _world()
