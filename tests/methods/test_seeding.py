"""A seed holds on any device, such as CUDA or Apple's mps, because only the CPU draws numbers.

torch's "meta" device stands in for them: it has shapes and no values, and mixes with no other.
"""

from functools import partial

import pytest
import torch

from parcella import GCAST, HAST
from parcella.methods.gcast import network as gcast_network
from parcella.methods.gcast.augmentation import Batch
from parcella.methods.gcast.phases import first_phase
from parcella.methods.hast import fit as hast_fit
from parcella.methods.hast import network as hast_network
from parcella.methods.pieces import Pieces
from parcella.methods.training import running


def hast_epoch(tissue, device):
    graphs = hast_fit.pieces_of(HAST(), tissue, device).batch(0)
    return hast_fit.losses(HAST(), hast_network.Network(7, 3, 6, 9).double().to(device), graphs, 1)


def gcast_epoch(tissue, device):
    settings = GCAST.paper()
    batch = Pieces(settings, tissue, tissue.views, partial(Batch, settings, device)).batch(0)
    return first_phase(settings, gcast_network.Network(7, 4, 0.2, 3).double().to(device), batch)


@pytest.mark.parametrize("epoch", [hast_epoch, gcast_epoch])
def test_an_epoch_elsewhere_draws_the_same_numbers_from_the_cpu(tissue, epoch):
    states, outside = [], torch.get_rng_state()
    for name in "cpu", "meta":
        with running("it", name, seed=3) as device:
            assert {term.device.type for term in epoch(tissue, device).values()} == {name}
            states.append(torch.get_rng_state())
    assert torch.equal(*states)
    assert torch.equal(torch.get_rng_state(), outside)
