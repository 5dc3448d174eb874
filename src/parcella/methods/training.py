"""The training loop that HAST and GCAST share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf, isfinite

import torch
from torch import Tensor, nn

from parcella.core.devices import choose_device, within_memory
from parcella.core.errors import InputError
from parcella.core.progress import track

History = list[dict[str, float]]


@contextmanager
def running(method: str, device: str | None, seed: int) -> Iterator[torch.device]:
    """Give the device, seed torch inside the block, and leave the caller's random state as it was.

    The networks draw all random numbers on the CPU, so a seed means the same on every device.
    """
    with within_memory(f"running {method}", "lower batch_spots"), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield choose_device(device)


class Trainer:
    """One Adam for all the phases of a training: a new one would start with a step far too long.

    An epoch is several `steps` if asked, which share its rate.
    """

    def __init__(
        self, network: nn.Module, learning_rate: float, weight_decay: float = 0.0, steps: int = 1
    ) -> None:
        self._network, self._steps = network, steps
        self._adam = torch.optim.Adam(
            network.parameters(), learning_rate / steps, weight_decay=weight_decay, fused=True
        )

    def train(
        self,
        losses: Callable[[int], dict[str, Tensor]],
        epochs: int,
        description: str,
        patience: int | None = None,
    ) -> History:
        """Minimise the sum of `losses(step)`, and return each term's value by epoch.

        With a `patience`, training ends after so many epochs without a new lowest sum, and the
        network goes back to the weights that gave the lowest.
        """
        history: History = []
        lowest, lowest_epoch, best = inf, 0, None
        for epoch in track(range(epochs), description):
            *earlier, last = range(epoch * self._steps, (epoch + 1) * self._steps)
            for step in earlier:
                self._descend(losses(step))
            terms = losses(last)
            history.append({name: term.item() for name, term in terms.items()})
            if not isfinite(total := sum(history[-1].values())):
                raise InputError(
                    f"{description} diverged in epoch {epoch + 1}: lower learning_rate."
                )
            if patience is not None and total < lowest:
                lowest, lowest_epoch = total, epoch
                best = {name: value.clone() for name, value in self._network.state_dict().items()}
            if epoch - lowest_epoch == patience:
                break
            self._descend(terms)
        if best is not None:
            self._network.load_state_dict(best)
        return history

    def _descend(self, terms: dict[str, Tensor]) -> None:
        self._adam.zero_grad()
        torch.autograd.backward(list(terms.values()))
        self._adam.step()
