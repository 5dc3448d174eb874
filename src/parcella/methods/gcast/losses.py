"""GCAST's loss terms, none of which forms an n × n array."""

from math import log
from typing import Any, NamedTuple

import torch
from torch import Tensor

from parcella.core.mixture import LOWEST_LOG
from parcella.methods.gcast.network import Latent
from parcella.methods.propagation import Operator


class Keys(NamedTuple):
    """The right side v of a contrast, with all that does not depend on its left side."""

    own: Tensor
    positive: Tensor  # P v
    negatives: Tensor  # some rows of v
    totals: Tensor  # the sum of each row of P

    @classmethod
    def of(cls, v: Tensor, positives: Operator, negatives: Tensor) -> Keys:
        return cls(v, positives(v), v[negatives], positives.totals.to(v))


def info_nce(u: Tensor, keys: Keys) -> Tensor:
    """L(u, v, P) = −mean over i of Σj P[i, j] · log softmax over j of (ui · vj), with u over τ.

    It is a sum over P's edges less one log-sum-exp a row, which is estimated from the negatives
    and exact when those are all spots. L is linear in P, so one call serves a sum of Ps.
    """
    pulls = (u * keys.positive).sum(1)
    spread = _LogSumExp.apply(u, keys.negatives) + log(len(u) / len(keys.negatives))
    # The whole sum is never below a spot's score with itself or its positives. An estimate that
    # is would reward the network without end for throwing a few spots far out.
    spread = torch.maximum(spread, (u * keys.own).sum(1))
    return (keys.totals * spread - pulls).relu().mean()


class _LogSumExp(torch.autograd.Function):
    """Of each row of u vᵀ. Keeping the softmax for the gradient halves autograd's own time."""

    @staticmethod
    def forward(context: Any, u: Tensor, v: Tensor) -> Tensor:
        scores = v @ u.T
        highest = scores.amax(0)
        # exp() of much less gives subnormal numbers, which are slow.
        weights = scores.sub_(highest).clamp_(min=LOWEST_LOG).exp_()
        totals = weights.sum(0)
        context.save_for_backward(u, v, weights, totals)
        return highest + totals.log()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        u, v, weights, totals = context.saved_tensors
        factors = (gradients[0] / totals)[:, None]
        return factors * (weights.T @ v), weights @ (factors * u)


def kl_divergence(latent: Latent) -> Tensor:
    """The mean over spots of KL(N(μ, σ²) ‖ N(0, I))."""
    _, mu, log_sigma = latent
    return (mu.square() + (2 * log_sigma).exp() - 2 * log_sigma - 1).sum(1).mean() / 2


def soft_assignment(z: Tensor, centres: Tensor) -> Tensor:
    """DEC's q: a Student-t kernel from each spot to each centre, (n, centres)."""
    squares = z.square().sum(1, keepdim=True) - 2 * z @ centres.T + centres.square().sum(1)
    kernel = 1 / (1 + squares.clamp(min=0))
    return kernel / kernel.sum(1, keepdim=True)


def sharpened(q: Tensor) -> Tensor:
    """DEC's target p ∝ q² / Σi q."""
    weights = q.square() / q.sum(0)
    return weights / weights.sum(1, keepdim=True)


def dec(q: Tensor, p: Tensor) -> Tensor:
    """The mean over spots of KL(p ‖ q)."""
    return torch.nn.functional.kl_div(q.log(), p, reduction="batchmean")
