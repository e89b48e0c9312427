"""Muon: momentum, made semi-orthogonal, and scaled to the size of an AdamW update.

`torch.optim.Muon` always works in bf16, which is ten times slower than fp32 on most CPUs, and one matrix at a
time. This one batches the matrices of a shape.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_A, _B, _C = 3.4445, -4.7750, 2.0315  # of the quintic Newton-Schulz iteration
_ITERATIONS = 5
_MOMENTUM = 0.95
_ELEMENTS_AT_ONCE = 2**26


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings all singular values of each matrix of a stack near 1."""
    rows, columns = matrices.shape[1:]
    if rows > columns:
        return orthogonalise(matrices.mT).mT
    x = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    identity = torch.eye(rows, dtype=x.dtype, device=x.device)

    def factor(gram: Tensor) -> Tensor:
        return torch.baddbmm(_A * identity + _B * gram, gram, gram, alpha=_C)

    if x.dtype != torch.float32 or columns < 2 * rows:
        for _ in range(_ITERATIONS):
            x = factor(x @ x.mT) @ x
        return x
    # For a wide matrix it is cheaper to iterate on the small Gram matrix, if the precision allows.
    gram = x @ x.mT
    product = step = factor(gram)
    for _ in range(_ITERATIONS - 1):
        gram = step @ gram @ step
        step = factor(gram)
        product = step @ product
    return product @ x


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: Tensor, weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                by_shape[matrix.shape].append(matrix)
            for shape, matrices in by_shape.items():
                count = max(1, _ELEMENTS_AT_ONCE // shape.numel())
                for start in range(0, len(matrices), count):
                    self._update(matrices[start : start + count], group["lr"], group["weight_decay"])

    def _update(self, matrices: list[Tensor], lr: Tensor, weight_decay: float) -> None:
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix]["momentum"] = torch.zeros_like(matrix)
        gradients: list[Any] = [matrix.grad for matrix in matrices]
        momenta = [self.state[matrix]["momentum"] for matrix in matrices]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        nesterov = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
        updates = orthogonalise(nesterov.to(self.dtype)).to(nesterov.dtype, memory_format=torch.contiguous_format)
        torch._foreach_mul_(matrices, 1 - lr * weight_decay)
        torch._foreach_sub_(matrices, (updates * (lr * 0.2 * max(matrices[0].shape) ** 0.5)).unbind())
