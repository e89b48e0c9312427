"""One optimiser step. Nothing in it waits for the device, so it can be captured as a CUDA graph."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from accelerate import Accelerator
from torch import Tensor

from graphgpt.models.batch import Batch
from graphgpt.objectives.base import Network
from graphgpt.options import LoopOptions
from graphgpt.training.hardware import autocast
from graphgpt.training.muon import Muon

_MOST_CUDA_GRAPHS = 64


def _optimisers(network: Network, options: LoopOptions, lr: Tensor) -> list[torch.optim.Optimizer]:
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    matrices = set(network.encoder.block_matrices() if options.optimizer == "muon" else ())
    rest = [parameter for parameter in trained if parameter not in matrices]
    groups = [
        {"params": [p for p in rest if p.ndim >= 2], "weight_decay": options.weight_decay},
        {"params": [p for p in rest if p.ndim < 2], "weight_decay": 0.0},
    ]
    adamw = torch.optim.AdamW(groups, lr, (0.9, options.beta2), options.epsilon, fused=True, capturable=lr.is_cuda)
    if for_muon := [parameter for parameter in trained if parameter in matrices]:
        dtype = torch.bfloat16 if options.precision == "bf16" else torch.float32
        return [adamw, Muon(for_muon, lr, options.weight_decay, dtype)]
    return [adamw]


class Stepper:
    def __init__(self, network: Network, options: LoopOptions, accelerator: Accelerator) -> None:
        self.network, self.options, self.accelerator = network, options, accelerator
        self.device = device = accelerator.device
        self.wrapped = accelerator.prepare(network)
        self.trained: list[Tensor] = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.average = [parameter.detach().clone() for parameter in self.trained] if options.ema else []
        # All that differs between steps is in tensors, which a captured graph reads afresh.
        self.lr, self.loss_scale, self.average_rate, self.loss_sum = (torch.zeros((), device=device) for _ in range(4))
        self.finite_steps = torch.zeros((), dtype=torch.int64, device=device)  # until the first that was not
        self.is_finite = torch.ones((), dtype=torch.bool, device=device)
        self.optimisers = _optimisers(network, options, self.lr)

    def __call__(self, batches: list[Batch], step: int, lr: float) -> None:
        self.lr.fill_(lr)
        self.average_rate.fill_(1 - min(self.options.ema, (1 + step) / (10 + step)))
        # Graphs and masks vary in size, so the mean is over the targets of all pieces and ranks.
        count = self.loss_scale.fill_(sum(batch.count for batch in batches))
        self.loss_scale.copy_(self.accelerator.num_processes / self.accelerator.reduce(count, "sum").clamp(min=1))
        self._execute(batches)

    def _execute(self, batches: list[Batch]) -> None:
        self._update([batch.to(self.device) for batch in batches])

    def _update(self, batches: list[Batch]) -> None:
        for batch in batches:
            with nullcontext() if batch is batches[-1] else self.accelerator.no_sync(self.wrapped):
                with autocast(self.device, self.options.precision):
                    loss = self.wrapped(batch) * self.loss_scale
                self.accelerator.backward(loss)
            self.loss_sum += loss.detach()
        norm = torch.nn.utils.clip_grad_norm_(self.trained, self.options.clip or torch.inf, foreach=True)
        self.is_finite &= (norm + self.loss_sum).isfinite()
        self.finite_steps += self.is_finite
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        if self.average:
            with torch.no_grad():
                changes = torch._foreach_sub(self.trained, self.average)
                torch._foreach_mul_(changes, self.average_rate)
                torch._foreach_add_(self.average, changes)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Puts the moving average, if one is kept, in place of the weights."""
        self._swap_average()
        try:
            yield
        finally:
            self._swap_average()

    @torch.no_grad()
    def _swap_average(self) -> None:
        for weights, average in zip(self.trained, self.average, strict=False):
            held = weights.clone()
            weights.copy_(average)
            average.copy_(held)

    def state(self) -> dict[str, Tensor]:
        state = {f"network/{name}": tensor for name, tensor in self.network.state_dict().items()}
        state |= {f"average/{i}": tensor for i, tensor in enumerate(self.average)}
        for number, optimiser in enumerate(self.optimisers):
            for i, slots in optimiser.state_dict()["state"].items():
                state |= {f"optimiser{number}/{i}/{name}": tensor for name, tensor in slots.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        self.network.load_state_dict(section(state, "network"))
        for i, tensor in enumerate(self.average):
            tensor.copy_(state[f"average/{i}"])
        for number, optimiser in enumerate(self.optimisers):
            saved, content = section(state, f"optimiser{number}"), optimiser.state_dict()
            content["state"] = {int(i): section(saved, i) for i in {name.partition("/")[0] for name in saved}}
            optimiser.load_state_dict(content)
            for group in optimiser.param_groups:  # loading copies the groups, and with them the shared rate
                group["lr"] = self.lr


def section(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(f"{prefix}/"): t for name, t in state.items() if name.startswith(f"{prefix}/")}


class CapturedStepper(Stepper):
    """Replays the whole step, optimiser included, as one CUDA graph for each shape of batch.

    A shape's first step runs as usual, which compiles kernels and allocates state; its second is captured.
    """

    def __init__(self, network: Network, options: LoopOptions, accelerator: Accelerator) -> None:
        super().__init__(network, options, accelerator)
        self.seen: set[object] = set()
        self.graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Batch]]] = {}
        self.stream = torch.cuda.Stream()
        self.pool = torch.cuda.graph_pool_handle()  # can be shared: no tensor made in a step outlives it

    def _execute(self, batches: list[Batch]) -> None:
        shape = tuple(batch.shape for batch in batches)
        if shape in self.seen and shape not in self.graphs and len(self.graphs) < _MOST_CUDA_GRAPHS:
            graph, inputs = torch.cuda.CUDAGraph(), [batch.to(self.device) for batch in batches]
            # The loader thread goes on pinning memory meanwhile, which only this mode allows.
            with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):
                self._update(inputs)
            self.graphs[shape] = graph, inputs
        if shape in self.graphs:
            graph, inputs = self.graphs[shape]
            for fixed, batch in zip(inputs, batches, strict=True):
                for name, tensor in batch.tensors.items():
                    fixed[name].copy_(tensor, non_blocking=True)
            graph.replay()
        else:
            self.seen.add(shape)
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                super()._execute(batches)
            torch.cuda.current_stream().wait_stream(self.stream)
