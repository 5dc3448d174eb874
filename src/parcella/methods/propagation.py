"""A sparse matrix as a differentiable torch operation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from parcella.core.arrays import Sparse


@dataclass(frozen=True)
class Operator:
    """A fixed matrix in CSR form. `transpose` is None for a symmetric one."""

    columns: Tensor
    starts: Tensor
    weights: Tensor
    transpose: Operator | None = None

    @classmethod
    def symmetric(cls, matrix: Sparse, device: torch.device) -> Operator:
        return cls(
            torch.as_tensor(matrix.indices, device=device),
            torch.as_tensor(matrix.indptr.astype(matrix.indices.dtype), device=device),
            torch.as_tensor(matrix.data.astype(np.float32, copy=False), device=device),
        )

    @classmethod
    def general(cls, matrix: Sparse, device: torch.device) -> Operator:
        transpose = cls.symmetric(matrix.T.tocsr(), device)
        return replace(cls.symmetric(matrix, device), transpose=transpose)

    def __call__(self, values: Tensor) -> Tensor:
        return _Product.apply(values, self)

    @cached_property
    def totals(self) -> Tensor:
        """The sum of each row."""
        return self(self.weights.new_ones(len(self.starts) - 1, 1))[:, 0]

    @property
    def transposed(self) -> Operator:
        return self if self.transpose is None else replace(self.transpose, transpose=self)


class _Product(torch.autograd.Function):
    """A weighted bag of rows is a sparse product; torch's own CSR tensors are still in beta."""

    @staticmethod
    def forward(context: Any, values: Tensor, operator: Operator) -> Tensor:
        context.operator = operator
        return embedding_bag(
            operator.columns,
            values.detach().contiguous(),
            operator.starts,
            mode="sum",
            per_sample_weights=operator.weights.to(values.dtype),
            include_last_offset=True,
        )

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.operator.transposed(gradients[0]), None
