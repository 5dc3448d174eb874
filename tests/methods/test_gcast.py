"""GCAST's sparse code against its equations, written out with dense matrices."""

from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from parcella import GCAST
from parcella.methods.gcast.augmentation import Batch
from parcella.methods.gcast.losses import Keys, info_nce, sharpened, soft_assignment
from parcella.methods.gcast.network import Dropout, Network
from parcella.methods.gcast.phases import first_phase, second_phase
from parcella.methods.pieces import Pieces

SETTINGS = GCAST.paper(neighbours=5, negatives=None, temperature=2.0)
IDENTITY = torch.eye(40, dtype=torch.float64)


def batch_of(settings, tissue, device="cpu"):
    prepare = partial(Batch, settings, torch.device(device))
    return Pieces(settings, tissue, tissue.views, prepare).batch(0)


@pytest.fixture
def batch(tissue):
    return batch_of(SETTINGS, tissue)


@pytest.fixture
def adjacency(tissue):
    near = cdist(tissue.points, tissue.points).argsort(axis=1).argsort(axis=1)
    return torch.tensor((near <= 5) | (near.T <= 5)).double()  # A + I


@pytest.fixture
def dense_positives(tissue, adjacency):
    matrices = [adjacency]
    for values in tissue.features, tissue.views["image"]:
        p = (adjacency - IDENTITY) / (torch.tensor(cdist(values, values)) + 1e-6)
        p = p / p.sum(1, keepdim=True)
        matrices.append((p + p.T) / 2 + IDENTITY)
    return matrices


def normalised(a):
    return a / torch.outer(a.sum(1), a.sum(1)).sqrt()


def nce(u, v, p):
    return -(p * torch.log_softmax(u @ v.T / SETTINGS.temperature, dim=1)).sum(1).mean()


def forward(network, x, a):
    """z, the reconstruction, and KL / n."""
    h = network.mlp(network.project(x))
    g = torch.relu(a @ h @ network.graph_layer.weight.T)
    mu, log_sigma = (a @ g @ network.posterior.weight.T).chunk(2, dim=1)
    z = torch.cat([h, mu + log_sigma.exp() * torch.randn(mu.shape)], dim=1)
    posterior, prior = (
        torch.distributions.Normal(mu, log_sigma.exp()),
        torch.distributions.Normal(0, 1),
    )
    kl = torch.distributions.kl_divergence(posterior, prior).sum(1).mean()
    return z, a @ z @ network.decoder.weight.T, kl / len(x)


def test_phase_one_matches_the_equations(batch, adjacency, dense_positives, assert_same_loss):
    network, x = Network(7, 4, dropout=0, n_centres=3).double(), batch.x
    torch.manual_seed(1)
    ours = sum(first_phase(SETTINGS, network, batch).values())
    torch.manual_seed(1)
    unmasked, thinned = batch.perturbed(0.2, 0.2)
    kept = (thinned(IDENTITY) > 0).double()
    z1, decoded1, kl1 = forward(network, x, normalised(adjacency))
    z2, decoded2, kl2 = forward(network, x * unmasked, normalised(kept))
    errors = (decoded1 - x).square().mean() + (decoded2 - x).square().mean()
    contrast = sum(2 * nce(z1, z2, p) + nce(z1, z1, p) + nce(z2, z2, p) for p in dense_positives)
    dense = 10 * errors / 2 + 0.2 * contrast / 24 + 0.1 * (kl1 + kl2) / 2
    assert_same_loss(ours, dense, [p for p in network.parameters() if p is not network.centres])


def test_phase_two_matches_the_equations(batch, adjacency, dense_positives, assert_same_loss):
    network, x = Network(7, 4, dropout=0, n_centres=3).double(), batch.x
    centres = torch.nn.init.normal_(network.centres)
    start = network.embed(x, batch.graph)
    target = sharpened(soft_assignment(start, centres.detach()))
    torch.manual_seed(1)
    ours = sum(second_phase(SETTINGS, network, batch, target).values())

    def student(z):
        kernel = 1 / (1 + (z[:, None] - centres).square().sum(2))
        return kernel / kernel.sum(1, keepdim=True)

    torch.manual_seed(1)
    z, decoded, kl = forward(network, x, normalised(adjacency))
    p = (student(start) ** 2 / student(start).sum(0)).detach()
    p = p / p.sum(1, keepdim=True)
    dec = (p * (p / student(z)).log()).sum(1).mean()
    contrast = sum(nce(z, z, weights) for weights in dense_positives)
    dense = 10 * (decoded - x).square().mean() + 0.2 * contrast / 6 + kl + 0.1 * dec
    assert_same_loss(ours, dense, list(network.parameters()))


def test_the_second_view_drops_the_stated_shares_of_spots_and_whole_edges(batch, adjacency):
    masked, dropped = [], []
    for _ in range(50):
        x, graph = batch.perturbed(0.3, 0.2)
        kept = graph(IDENTITY) > 0
        assert (kept == kept.T).all()
        assert kept.diag().all()
        masked.append((x == 0).all(1).double().mean())
        dropped.append(1 - (kept.sum() - 40) / (adjacency.sum() - 40))
    assert np.mean(masked) == pytest.approx(0.3, abs=0.03)
    assert np.mean(dropped) == pytest.approx(0.2, abs=0.02)


def test_sampled_negatives_estimate_the_whole_denominator(batch, dense_positives):
    z = torch.randn(40, 4, dtype=torch.float64) / 2
    samples = [torch.randperm(40)[:10] for _ in range(200)]
    estimate = np.mean([info_nce(z / 2, Keys.of(z, batch.positives, rows)) for rows in samples])
    assert estimate == pytest.approx(nce(z, z, sum(dense_positives)).item(), rel=0.005)


@pytest.mark.parametrize("far", [[39], [37, 38, 39]])
def test_throwing_spots_far_from_the_negatives_is_punished(batch, dense_positives, far):
    z = torch.randn(40, 4, dtype=torch.float64) / 2
    before = info_nce(z / 2, Keys.of(z, batch.positives, torch.arange(10)))
    z[far] = 100.0
    assert nce(z, z, sum(dense_positives)) > 10 * before
    assert info_nce(z / 2, Keys.of(z, batch.positives, torch.arange(10))) > 10 * before


def test_light_neighbours_stay_light_in_the_second_view(tissue):
    batch = batch_of(GCAST(reach=0.6, features=SETTINGS.features), tissue)
    near = cdist(tissue.points, tissue.points).argsort(axis=1).argsort(axis=1)
    weights = 0.1 * torch.tensor((near <= 6) | (near.T <= 6)) + 0.9 * IDENTITY
    torch.testing.assert_close(batch.graph(IDENTITY), normalised(weights), atol=1e-6, rtol=0)
    second = batch.perturbed(0, 0.3)[1](IDENTITY)
    torch.testing.assert_close(second, normalised(weights * (second > 0)), atol=1e-6, rtol=0)


@pytest.mark.parametrize("share", [0.05, 0.2, 0.7])
def test_dropout_drops_its_share_of_every_column_and_keeps_the_mean(share):
    ones = torch.ones(40_001, 4)
    dropped = Dropout(share)(ones)
    np.testing.assert_allclose((dropped == 0).double().mean(0), share, atol=0.01)
    assert dropped.max() == pytest.approx(1 / (1 - share))
    assert Dropout(share).eval()(ones) is ones
