"""One optimiser step: what every strategy shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor

from graphgpt.models.batch import Batch
from graphgpt.options import LoopOptions
from graphgpt.training.checkpoints import Checkpoint
from graphgpt.training.hardware import autocast


def adamw(parameters: Iterable[Tensor], options: LoopOptions, lr: Tensor | float, fused: bool) -> torch.optim.AdamW:
    trained = [parameter for parameter in parameters if parameter.requires_grad]
    groups = [
        {"params": [p for p in trained if p.ndim >= 2], "weight_decay": options.weight_decay},
        {"params": [p for p in trained if p.ndim < 2], "weight_decay": 0.0},
    ]
    groups, capturable = [group for group in groups if group["params"]], isinstance(lr, Tensor) and lr.is_cuda
    return torch.optim.AdamW(groups, lr, (0.9, options.beta2), options.epsilon, fused=fused, capturable=capturable)


class Stepper(ABC):
    """Nothing here waits for the device, and all that differs between steps is in tensors, so that a step can be
    captured as a CUDA graph."""

    def __init__(
        self,
        model: torch.nn.Module,
        terms: Mapping[str, float],
        masters: list[Tensor],
        options: LoopOptions,
        accelerator: Accelerator,
    ) -> None:
        """`masters` are the fp32 weights that the optimiser updates, or this process's share of them."""
        self.model, self.masters, self.options, self.accelerator = model, masters, options, accelerator
        self.device = device = accelerator.device
        norms = (module for module in model.modules() if isinstance(module, torch.nn.BatchNorm1d))
        self.averaged = [
            *masters,
            *(buffer for norm in norms for buffer in norm.buffers() if buffer.is_floating_point()),
        ]
        self.average = [weights.detach().clone() for weights in self.averaged] if options.ema else []
        self.average_rate, self.loss_sum = (torch.zeros((), device=device) for _ in range(2))
        self.term_weights = accelerator.num_processes * torch.tensor(list(terms.values()), device=device)
        self.term_scales = torch.zeros_like(self.term_weights)
        self.finite_steps = torch.zeros((), dtype=torch.int64, device=device)  # until the first that was not
        self.is_finite = torch.ones((), dtype=torch.bool, device=device)

    def __call__(self, batches: list[Batch], step: int, lr: float) -> None:
        self.model.train()
        self.average_rate.fill_(1 - min(self.options.ema, (1 + step) / (10 + step)))
        # Graphs and masks vary in size, so the mean is over the targets of all pieces and ranks.
        for term, count in enumerate(self.term_scales):
            count.fill_(sum(batch.counts[term] for batch in batches))
        self.term_scales.copy_(self.term_weights / self.accelerator.reduce(self.term_scales, "sum").clamp(min=1))
        self._execute(batches, lr)

    @abstractmethod
    def _execute(self, batches: list[Batch], lr: float) -> None: ...

    @abstractmethod
    def save(self, shards: Path) -> dict[str, Tensor]:
        """Called on every process. Writes what only that process has, and returns the rest."""

    @abstractmethod
    def restore(self, checkpoint: Checkpoint) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Gives back what training held."""

    def _loss(self, batch: Batch) -> Tensor:
        with autocast(self.device, self.options.precision):
            loss = (self.model(batch) * self.term_scales).sum()
        self.loss_sum += loss.detach()
        return loss

    @torch.no_grad()
    def _after_update(self, gradient_norm: Tensor | float) -> None:
        # In fp16 an overflow is routine: the update is skipped and the loss scale lowered.
        self.is_finite &= (self.loss_sum + (0 if self.options.precision == "fp16" else gradient_norm)).isfinite()
        self.finite_steps += self.is_finite
        if self.average:
            changes = torch._foreach_sub(self.averaged, self.average)
            torch._foreach_mul_(changes, self.average_rate.to(changes[0].device))
            torch._foreach_add_(self.average, changes)

    @contextmanager
    def for_evaluation(self) -> Iterator[None]:
        """Within this, the network holds the weights that are to be scored: the moving average, if one is kept."""
        self._swap_average()
        try:
            yield
        finally:
            self._swap_average()

    @torch.no_grad()
    def _swap_average(self) -> None:
        for weights, average in zip(self.averaged, self.average, strict=False):
            held = weights.clone()
            weights.copy_(average)
            average.copy_(held)

    def _average_state(self) -> dict[str, Tensor]:
        return {f"average/{i}": tensor for i, tensor in enumerate(self.average)}

    def _restore_average(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self._average_state().items():
            tensor.copy_(state[name])
