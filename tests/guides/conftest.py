import numpy as np
import pytest


@pytest.fixture(scope="session")
def clicks():
    """A column with the annotation of a few random spots of each domain."""

    def column(adata, n=3, seed=0, without=()):
        truth = adata.obs["annotation"]
        shuffled = truth[~truth.isin(without)].sample(frac=1, random_state=seed)
        chosen = shuffled.groupby(shuffled, observed=True).head(n).index
        return truth.where(truth.index.isin(chosen))

    return column


@pytest.fixture(scope="session")
def right():
    """The share of spots whose domain bears the name of their annotation."""
    return lambda adata: np.mean(
        adata.obs["domain"].astype(str) == adata.obs["annotation"].astype(str)
    )
