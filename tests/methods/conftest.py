import numpy as np
import pytest
import torch

from parcella.core.shards import Shards
from parcella.core.tissue import Frame, Tissue
from parcella.graphs.diffusion import Diffusion
from parcella.graphs.neighbours import tissue_graph


@pytest.fixture
def tissue():
    """Forty scattered spots with an image view."""
    rng = np.random.default_rng(0)
    points, features, image = (
        rng.random((40, 2)),
        rng.normal(size=(40, 7)),
        rng.normal(size=(40, 5)),
    )
    frame = Frame(features, points, Diffusion.over(tissue_graph(points), 1))
    return Tissue(Shards([frame], [40]), {"image": image}, None, True)


@pytest.fixture(autouse=True)
def own_random_state():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture
def assert_same_loss():
    def check(ours, dense, parameters):
        torch.testing.assert_close(ours, dense, rtol=1e-5, atol=1e-6)
        gradients = (torch.autograd.grad(loss, parameters) for loss in (ours, dense))
        torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-6)

    return check
