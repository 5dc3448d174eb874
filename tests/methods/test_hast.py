"""HAST's sparse code against the paper's equations, written out with dense matrices."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

import parcella
from parcella import HAST
from parcella.methods.hast import fit
from parcella.methods.hast.network import Network


def hypergraphs(settings, tissue):
    return fit.pieces_of(settings, tissue, torch.device("cpu")).batch(0)


def dense_incidence(distances):
    incidence = np.zeros_like(distances)
    for edge, members in enumerate(distances.argsort(axis=1)[:, :4]):
        incidence[members, edge] = 1
    return incidence


def hypergraph_operator(h):
    dv, de = np.diag(h.sum(1) ** -0.5), np.diag(1 / h.sum(0))
    return torch.tensor(dv @ h @ de @ h.T @ dv)


def graph_operator(h):
    a = np.maximum(h, h.T)
    return torch.tensor(a / np.sqrt(np.outer(a.sum(1), a.sum(1))))


@pytest.mark.parametrize("hypergraph", [True, False])
def test_the_loss_and_its_gradients_match_the_equations(tissue, assert_same_loss, hypergraph):
    settings = HAST.paper(hypergraph=hypergraph)
    network, x = Network(7, 3, 6, 9).double(), torch.tensor(tissue.features)
    graphs = hypergraphs(settings, tissue)
    torch.manual_seed(1)
    ours = sum(fit.losses(settings, network, graphs, 1.0).values())

    measures = (tissue.features, "cosine"), (tissue.views["image"], "cosine")
    hs = [dense_incidence(cdist(v, v, m)) for v, m in (*measures, (tissue.points, "euclidean"))]
    weights = np.ones(3)
    for _ in range(200):
        hf = np.tensordot(weights, hs, 1) / weights.sum()
        weights = 1 / np.linalg.norm(hf - hs, axis=(1, 2))
    operator = hypergraph_operator if hypergraph else graph_operator
    members = torch.tensor(hf.T - np.diag(hf.diagonal()))

    def encode(x):
        layers = zip(hs, network.views, strict=True)
        summed = sum(torch.relu(operator(h) @ x @ layer.weight.T) for h, layer in layers)
        return torch.relu(operator(hf) @ summed @ network.fused.weight.T)

    def contrast(real, fake):
        context = members @ real / members.sum(1, keepdim=True)
        phi = [
            torch.sigmoid((h @ network.discriminator.weight @ context.T).diag() + bias)
            for h, bias in zip((real, fake), [network.discriminator_bias] * 2, strict=True)
        ]
        return -(phi[0].log() + (1 - phi[1]).log()).sum() / (2 * 40)

    torch.manual_seed(1)
    z, corrupted = encode(x), encode(x[torch.randperm(40)])
    first, _, second = network.decoder
    decoded = torch.relu(z @ first.weight.T + first.bias) @ second.weight.T + second.bias
    dense = 10 * (x - decoded).square().mean() + contrast(z, corrupted) + contrast(corrupted, z)
    assert_same_loss(ours, dense, list(network.parameters()))


@pytest.mark.parametrize(
    ("changes", "views"),
    [
        ({}, ["genes", "image", "space"]),
        ({"gene_view": False}, ["image", "space"]),
        ({"image_view": False}, ["genes", "space"]),
        ({"spatial_view": False, "gene_view": False}, ["image"]),
    ],
)
def test_each_view_can_be_switched_off(tissue, changes, views):
    assert list(hypergraphs(HAST(**changes), tissue).weights) == views


def test_of_two_views_the_fusion_is_the_spatial_one_which_solves_eq_5(tissue):
    graphs = hypergraphs(HAST.paper(image_view=False), tissue)
    genes = dense_incidence(cdist(tissue.features, tissue.features, "cosine"))
    space = dense_incidence(cdist(tissue.points, tissue.points))
    fused = graphs.incidence.toarray()
    np.testing.assert_array_equal(fused, space)
    assert graphs.weights == {"genes": 0, "space": 1}

    def objective(hf):  # eq. 5 with the weights of eq. 6
        return np.linalg.norm(hf - genes) + np.linalg.norm(hf - space)

    assert objective(fused) == pytest.approx(objective((genes + space) / 2))


def test_mixed_precision_trains_as_single_precision_does(layered, monkeypatch):
    monkeypatch.setattr(fit, "multiplies_bfloat16", lambda device: True)
    single, mixed = (
        parcella.find_domains(layered, 4, method=HAST(epochs=8, mixed_precision=on), copy=True)
        for on in (False, True)
    )
    curves = [run.uns["domain"]["training"] for run in (single, mixed)]
    assert not curves[0].equals(curves[1])
    np.testing.assert_allclose(*curves, rtol=0.02)
    assert mixed.obsm["X_domain"].dtype == np.float32
