"""Steps in which every process holds the whole model: one device, or DDP."""

from contextlib import nullcontext
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor

from graphgpt.models.batch import Batch
from graphgpt.objectives.base import Network
from graphgpt.options import LoopOptions
from graphgpt.training.checkpoints import Checkpoint, section
from graphgpt.training.muon import Muon
from graphgpt.training.step import Stepper, adamw

_MOST_CUDA_GRAPHS = 64


class ReplicatedStepper(Stepper):
    def __init__(self, network: Network, options: LoopOptions, accelerator: Accelerator) -> None:
        network.prepare_for_training(options)
        trained: list[Tensor] = [parameter for parameter in network.parameters() if parameter.requires_grad]
        super().__init__(accelerator.prepare(network), network.objective.terms, trained, options, accelerator)
        self.network, self.lr = network, torch.zeros((), device=self.device)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=options.precision == "fp16")
        matrices = set(network.encoder.block_matrices() if options.optimizer == "muon" else ())
        rest = (parameter for parameter in trained if parameter not in matrices)
        self.optimisers: list[torch.optim.Optimizer] = [adamw(rest, options, self.lr, fused=True)]
        if for_muon := [parameter for parameter in trained if parameter in matrices]:
            dtype = torch.bfloat16 if options.precision == "bf16" else torch.float32
            self.optimisers.append(Muon(for_muon, self.lr, options.weight_decay, dtype))

    def _execute(self, batches: list[Batch], lr: float) -> None:
        self.lr.fill_(lr)
        self._update([batch.to(self.device) for batch in batches])

    def _update(self, batches: list[Batch]) -> None:
        for batch in batches:
            with nullcontext() if batch is batches[-1] else self.accelerator.no_sync(self.model):
                self.accelerator.backward(self.scaler.scale(self._loss(batch)))
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        norm = torch.nn.utils.clip_grad_norm_(self.masters, self.options.clip or torch.inf, foreach=True)
        # Clipping spreads an overflow to all gradients, so all optimisers skip, whichever of them had it.
        skips = self.scaler.is_enabled() and not norm.isfinite()
        for optimiser in self.optimisers:
            if not skips:
                optimiser.step()
            optimiser.zero_grad()
        self.scaler.update()
        self._after_update(norm)

    def save(self, shards: Path) -> dict[str, Tensor]:
        state = {f"network/{name}": tensor for name, tensor in self.network.state_dict().items()}
        state |= {f"scaler/{k}": torch.tensor(v, dtype=torch.float64) for k, v in self.scaler.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for i, slots in optimiser.state_dict()["state"].items():
                state |= {f"optimiser{number}/{i}/{name}": tensor for name, tensor in slots.items()}
        return state | self._average_state()

    def restore(self, checkpoint: Checkpoint) -> None:
        state = checkpoint.tensors
        self.network.load_state_dict(section(state, "network"))
        self._restore_average(state)
        self.scaler.load_state_dict({k: type(v)(state[f"scaler/{k}"]) for k, v in self.scaler.state_dict().items()})
        for number, optimiser in enumerate(self.optimisers):
            saved, content = section(state, f"optimiser{number}"), optimiser.state_dict()
            content["state"] = {int(i): section(saved, i) for i in {name.partition("/")[0] for name in saved}}
            optimiser.load_state_dict(content)
            for group in optimiser.param_groups:  # loading copies the groups, and with them the shared rate
                group["lr"] = self.lr


class CapturedStepper(ReplicatedStepper):
    """Replays the whole step, optimiser included, as one CUDA graph for each shape of batch.

    A shape's first step runs as usual, which compiles kernels and allocates state; its second is captured.
    """

    def __init__(self, network: Network, options: LoopOptions, accelerator: Accelerator) -> None:
        super().__init__(network, options, accelerator)
        self.seen: set[object] = set()
        self.graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Batch]]] = {}
        self.stream = torch.cuda.Stream()
        self.pool = torch.cuda.graph_pool_handle()  # can be shared: no tensor made in a step outlives it

    def _execute(self, batches: list[Batch], lr: float) -> None:
        self.lr.fill_(lr)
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
                super()._execute(batches, lr)
            torch.cuda.current_stream().wait_stream(self.stream)
