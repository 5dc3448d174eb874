from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

import parcella
from parcella import GCAST, HAST, InputError
from parcella.datasets import simulate
from parcella.methods.training import Trainer


def test_two_phases_take_the_steps_of_one_adam():
    ours, theirs = (torch.nn.ParameterList([torch.tensor([1.0, -2.0])]) for _ in range(2))
    trainer = Trainer(ours, learning_rate=0.1, weight_decay=0.01)
    optimiser = torch.optim.Adam(theirs, lr=0.1, weight_decay=0.01)
    for power in 4, 2:
        trainer.train(lambda _, power=power: {"loss": ours[0].pow(power).sum()}, 10, "")
        for _ in range(10):
            optimiser.zero_grad()
            theirs[0].pow(power).sum().backward()
            optimiser.step()
    torch.testing.assert_close(ours[0], theirs[0])


@pytest.mark.parametrize(
    ("losses", "patience", "epochs", "steps_kept"),
    [([5, 4, 6, 3, 7, 7, 7, 1, 1], 3, 7, 3), ([5, 4, 6], 3, 3, 1), ([5, 4, 6, 7, 7], None, 5, 5)],
)
def test_early_stopping_goes_back_to_the_best_weights(losses, patience, epochs, steps_kept):
    weights = torch.nn.ParameterList([torch.zeros(())])
    history = Trainer(weights, 1e-3).train(
        lambda epoch: {"loss": weights[0] + losses[epoch]}, len(losses), "", patience
    )
    assert len(history) == epochs
    assert weights[0].item() == pytest.approx(-1e-3 * steps_kept)


def test_training_refuses_to_diverge():
    weights, losses = torch.nn.ParameterList([torch.zeros(())]), [5, float("nan")]
    with pytest.raises(InputError, match="It diverged in epoch 2"):
        Trainer(weights, 1e-3).train(lambda epoch: {"loss": weights[0] + losses[epoch]}, 2, "It")


def test_gcast_stops_early_with_the_embedding_of_its_best_epoch(layered):
    settings = GCAST.paper(patience=5, dec_epochs=0)
    parcella.find_domains(layered, 4, method=settings)
    losses = layered.uns["domain"]["training"].drop(columns="phase").sum(axis=1)
    assert losses.argmin() + 6 == len(losses) < settings.epochs
    until_best = replace(settings, epochs=losses.argmin() + 1)
    expected = parcella.find_domains(layered, 4, method=until_best, copy=True)
    np.testing.assert_array_equal(layered.obsm["X_domain"], expected.obsm["X_domain"])


@pytest.mark.parametrize("method", [HAST.paper(), GCAST.paper()])
def test_the_presets_find_the_layers_of_the_cortex(shared_data, method):
    """Over seeds: rounding decides when GCAST stops, so one seed's score varies by machine."""
    adata, scores = parcella.read(shared_data / "dlpfc" / "151674.h5ad"), []
    for seed in range(3):
        parcella.find_domains(adata, 7, method=method, random_state=seed)
        known = adata.obs.dropna(subset="annotation")
        scores.append(adjusted_rand_score(known["annotation"], known["domain"]))
        assert known["domain"].value_counts().min() > 50
    assert np.mean(scores) > 0.5


@pytest.mark.parametrize(
    ("trained", "untrained"),
    [(HAST(), HAST(epochs=0)), (GCAST(temperature=5), GCAST(epochs=0, dec_epochs=0))],
)
def test_training_lowers_the_loss_and_changes_the_embedding(layered, trained, untrained):
    before = parcella.find_domains(layered, 4, method=untrained, copy=True).obsm["X_domain"]
    parcella.find_domains(layered, 4, method=trained)
    curves = layered.uns["domain"]["training"].iloc[: trained.epochs]
    for term in "reconstruction", "contrast":
        assert curves[term].iloc[-5:].mean() < 0.97 * curves[term].iloc[0]
    assert not np.allclose(before, layered.obsm["X_domain"], atol=0.1)


@pytest.mark.parametrize("method", [HAST.paper(epochs=40), GCAST.paper(epochs=40, dec_epochs=15)])
def test_the_papers_presets_run_on_the_same_code(layered, ari, method):
    parcella.find_domains(layered, 4, method=method)
    assert ari(layered) > 0.7
    assert layered.uns["domain"]["params"]["clusterer"] == "mixture"


@pytest.mark.parametrize("method", [HAST, GCAST])
@pytest.mark.parametrize("term", ["reconstruction", "contrast"])
def test_each_loss_term_can_be_switched_off(layered, method, term):
    parcella.find_domains(layered, 4, method=method(epochs=3, **{f"{term}_weight": 0}))
    curves = layered.uns["domain"]["training"]
    assert term not in curves or (curves[term] == 0).all()
    assert curves.drop(columns="phase", errors="ignore").to_numpy().any()


@pytest.mark.parametrize("method", [HAST, GCAST])
def test_batches_of_tiles_find_the_same_tissue(ari, method):
    adata = simulate(n_spots=2000, n_genes=150, n_domains=4)
    parcella.find_domains(adata, 4, method=method(batch_spots=600))
    assert ari(adata) > 0.9


def test_hast_gives_its_view_weights_and_denoised_expression():
    shallow, deep = (simulate(n_spots=800, n_genes=150, depth=depth) for depth in (300, 100_000))
    parcella.find_domains(shallow, 6, method="hast", views="proportions")
    weights = shallow.uns["domain"]["view_weights"]
    assert set(weights) == {"genes", "space", "proportions"}
    assert sum(weights.values()) == pytest.approx(1)
    markers = shallow.var_names[shallow.var["marker_of"].isin(shallow.obs["annotation"])]
    deep.X, shallow.X = deep.X.toarray(), shallow.X.toarray()  # pandas cannot correlate sparse ones
    means = (
        deep[:, markers].to_df().groupby(deep.obs["annotation"], observed=True).transform("mean")
    )
    raw = shallow[:, markers].to_df().corrwith(means).mean()
    assert parcella.denoise(shallow, markers).corrwith(means).mean() > raw + 0.3


@pytest.mark.parametrize("method", ["adaptive", "hast", "gcast"])
def test_a_telling_view_helps_and_a_useless_one_changes_nothing(ari, method):
    adata = simulate(n_spots=600, n_genes=150, n_domains=2, effect=0.1)
    rng, codes = np.random.default_rng(0), adata.obs["annotation"].cat.codes.to_numpy()
    adata.obsm["noise"], adata.obsm["blank"] = rng.normal(size=(600, 500)), np.ones((600, 500))
    adata.obsm["protein"] = rng.normal(size=(600, 20)) + np.outer(codes, rng.normal(size=20))
    plain = parcella.find_domains(adata, 2, method=method, copy=True)
    parcella.find_domains(adata, 2, method=method, views=["noise", "blank"])
    assert (adata.obs["domain"] == plain.obs["domain"]).all()
    assert adata.uns["domain"]["views"]["noise"].startswith("Not used")
    parcella.find_domains(adata, 2, method=method, views="protein")
    assert ari(adata) > ari(plain) + 0.3
    assert adata.uns["domain"]["views"]["protein"].startswith("Used")


@pytest.mark.parametrize("method", ["HAST", "GCAST"])
@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("Tried to allocate 2.00 GiB.\nSee the documentation."),
        RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GiB)"),
    ],
)
def test_a_gpu_out_of_memory_gets_one_line_with_the_remedy(layered, monkeypatch, method, error):
    monkeypatch.setattr(torch.nn.functional, "linear", Mock(side_effect=error))
    with pytest.raises(InputError, match=rf"\AThe GPU .* running {method}: lower batch_spots.*\Z"):
        parcella.find_domains(layered, 4, method=method)
    assert "domain" not in layered.obs


def test_other_errors_of_torch_stay_as_they_are(layered, monkeypatch):
    monkeypatch.setattr(torch.nn.functional, "linear", Mock(side_effect=RuntimeError("shapes")))
    with pytest.raises(RuntimeError, match="shapes"):
        parcella.find_domains(layered, 4, method="hast")


def test_a_missing_device_is_named(layered):
    with pytest.raises(InputError, match="cuda:99"):
        parcella.find_domains(layered, 4, method="hast", device="cuda:99")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("method", ["hast", "gcast"])
def test_cuda_finds_the_layers_and_repeats_itself(layered, ari, method):
    runs = [
        parcella.find_domains(layered, 4, method=method, device="cuda", copy=True) for _ in "ab"
    ]
    assert ari(runs[0]) > 0.9
    assert (runs[0].obs["domain"] == runs[1].obs["domain"]).all()
