"""GCAST's variational graph autoencoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from parcella.methods.propagation import Operator

HIDDEN_WIDTH = 64
# Keeps exp(2 log σ) finite in float32 after an overshoot of the optimiser.
LARGEST_LOG_SIGMA = 10.0


class Latent(NamedTuple):
    z: Tensor  # (n, 2 width): [h, μ + σ ε] in training, [h, μ] otherwise
    mu: Tensor
    log_sigma: Tensor


class Dropout(nn.Dropout):
    """Four units to a random number, drawn on the CPU. torch's own takes a third of an epoch."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p):
            return input
        draws = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = draws.view(torch.int16)[: input.numel()].view(input.shape).to(input)
        return input * draws.ge_(self.p * 2**16 - 2**15).mul_(1 / (1 - self.p))


class Network(nn.Module):
    def __init__(self, n_features: int, width: int, dropout: float, n_centres: int) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        # Batch norm follows both layers of the MLP, and would take a bias away again.
        self.project = nn.Linear(n_features, HIDDEN_WIDTH, bias=False)
        self.mlp = nn.Sequential(
            *self._activation(HIDDEN_WIDTH),
            nn.Linear(HIDDEN_WIDTH, width, bias=False),
            *self._activation(width),
        )
        self.graph_layer = nn.Linear(width, 2 * width, bias=False)
        self.posterior = nn.Linear(2 * width, 2 * width, bias=False)  # μ and log σ side by side
        self.decoder = nn.Linear(2 * width, n_features, bias=False)
        for layer in self.graph_layer, self.posterior, self.decoder:
            nn.init.xavier_uniform_(layer.weight)
        self.centres = nn.Parameter(torch.zeros(n_centres, 2 * width))

    def _activation(self, width: int) -> list[nn.Module]:
        return [nn.BatchNorm1d(width), nn.ELU(), self.dropout]

    def encode(self, projected: Tensor, graph: Operator) -> Latent:
        """From `project(x)`, which the two views share: a masked spot's row is zero there too."""
        h = self.mlp(projected)
        g = self.graph_layer(graph(self.dropout(h))).relu_()
        mu, log_sigma = self.posterior(graph(self.dropout(g))).chunk(2, dim=1)
        log_sigma = log_sigma.clamp(max=LARGEST_LOG_SIGMA)
        sample = mu + log_sigma.exp() * torch.randn(mu.shape).to(mu) if self.training else mu
        return Latent(torch.cat([h, sample], dim=1), mu, log_sigma)

    def reconstruction_error(self, z: Tensor, graph: Operator, x: Tensor, power: Tensor) -> Tensor:
        """The mean of (Â z W − x)², without forming Â z W. `power` is the mean of x²."""
        s, w = graph(self.dropout(z)), self.decoder.weight
        return power + (((s.T @ s) * (w.T @ w)).sum() - 2 * ((x.T @ s) * w).sum()) / x.numel()

    @torch.no_grad()
    def embed(self, x: Tensor, graph: Operator) -> Tensor:
        """z without dropout or sampling."""
        training = self.training
        z = self.eval().encode(self.project(x), graph).z
        self.train(training)
        return z
