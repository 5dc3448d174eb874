import numpy as np
import pandas as pd
import pytest

import parcella


@pytest.fixture(scope="session")
def series():
    """Make sections of one tumour: its spots, dealt out at random. They lie as they belong."""
    whole = parcella.datasets.simulate("tumour", n_spots=3000, n_genes=120, effect=1.5)
    dealt = np.random.default_rng(0).permutation(whole.n_obs) % 3
    whole.obs["section"] = pd.Categorical.from_codes(dealt, list("abc"))
    whole.obsm["truth"] = whole.obsm["spatial"].copy()
    del whole.uns["spatial"]
    return lambda names="abc": whole[whole.obs["section"].isin(list(names))].copy()


@pytest.fixture(scope="session")
def move():
    """Mirror, turn and shift some spots, about their centre."""

    def moved(study, rows, degrees, mirrored=False, shift=0):
        rows = (study.obs["section"] == rows).to_numpy() if isinstance(rows, str) else rows
        places = study.obsm["spatial"][rows] @ [1, 1j]
        around = places - places.mean()
        around = -around.conj() if mirrored else around
        places = around * np.exp(1j * np.radians(degrees)) + places.mean() + shift
        study.obsm["spatial"][rows] = np.column_stack([places.real, places.imag])

    return moved
