"""HAST's encoder, decoder and losses. Equation numbers are the paper's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from parcella.methods.hast.fusion import Hypergraphs


class Network(nn.Module):
    def __init__(self, n_features: int, n_views: int, width: int, decoder_width: int) -> None:
        super().__init__()
        self.views = nn.ModuleList(nn.Linear(n_features, width, bias=False) for _ in range(n_views))
        self.fused = nn.Linear(width, width, bias=False)
        self.decoder = nn.Sequential(  # eq. 8
            nn.Linear(width, decoder_width),
            nn.ReLU(inplace=True),
            nn.Linear(decoder_width, n_features),
        )
        self.discriminator = nn.Linear(width, width, bias=False)
        self.discriminator_bias = nn.Parameter(torch.zeros(()))

    def forward(self, graphs: Hypergraphs) -> Tensor:
        return self.decoder(self.encode(graphs.propagated, graphs))

    def encode(self, propagated: Sequence[Tensor], graphs: Hypergraphs) -> Tensor:
        """Eq. 4 for each view, summed, then on the fused hypergraph: (n, d) → (n, width).

        The views propagate before they project, so no gradient passes through their operators.
        """
        layers = zip(self.views, propagated, strict=True)
        first, *others = (project(x).relu_() for project, x in layers)
        return self.fused(graphs.fused(sum(others, first))).relu_()

    def contrast(self, own: Tensor, other: Tensor, graphs: Hypergraphs) -> Tensor:
        """Eq. 10 with (Z, Z′), eq. 11 with (Z′, Z): tell `own` from `other` by own's context."""
        context = self.discriminator(graphs.context(own))  # Φ(h, c) = cᵀ W h + b
        bias = self.discriminator_bias
        real, fake = ((context * z).sum(1).to(bias) + bias for z in (own, other))
        return (softplus(-real) + softplus(fake)).mean() / 2
