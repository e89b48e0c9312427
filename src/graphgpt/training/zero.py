"""Steps under DeepSpeed's ZeRO, which shares out the optimiser's state (1), gradients (2) and weights (3).

The engine trains a copy of the network. The network itself rests on the host and is filled from the shards when
it is to be scored or saved, so that inference needs no collectives and always has fp32 weights.

The engine is driven directly, on Accelerate's process group: Accelerate's own plug-in does not run on a CPU, and
so could not be tested there.
"""

import copy
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import patch_environment
from safetensors.torch import load_file, save_file
from torch import Tensor, distributed

from graphgpt.errors import InputError, missing_extra
from graphgpt.files import read_json
from graphgpt.models.batch import Batch
from graphgpt.models.token_heads import SlotHead
from graphgpt.models.transformer import Block
from graphgpt.objectives.base import Network
from graphgpt.options import LoopOptions
from graphgpt.training.checkpoints import Checkpoint
from graphgpt.training.step import Stepper, adamw

_MASTERS = ("single_partition_of_fp32_groups", "fp32_partitioned_groups_flat", "fp32_groups_flat_partition")


def require_deepspeed() -> None:
    if find_spec("deepspeed") is None:
        raise missing_extra("ZeRO", "deepspeed", "deepspeed ninja")


def _import_deepspeed(device: torch.device) -> Any:
    os.environ.setdefault("DS_ACCELERATOR", device.type)
    import deepspeed

    return deepspeed


def _engine_config(options: LoopOptions, ranks: int) -> dict[str, Any]:
    """The user's file, with what the run's options decide filled in."""
    own = read_json(options.deepspeed) if options.deepspeed else {}
    zero = {name: value for name, value in own.get("zero_optimization", {}).items() if value != "auto"}
    half = {
        name: {k: v for k, v in own.get(name, {}).items() if v != "auto"} | {"enabled": options.precision == name}
        for name in ("bf16", "fp16")
    }
    return {name: value for name, value in own.items() if value != "auto"} | {
        **half,
        "zero_optimization": zero | {"stage": int(str(options.strategy).removeprefix("zero"))},
        "train_micro_batch_size_per_gpu": 1,  # a packed batch, of however many graphs
        "gradient_accumulation_steps": options.accumulate,
        "train_batch_size": options.accumulate * ranks,
        "gradient_clipping": options.clip,
        "zero_force_ds_cpu_optimizer": False,
    }


@contextmanager
def _without_pickled_code() -> Iterator[None]:
    """DeepSpeed would unpickle anything. Its state needs only tensors and a few of its own plain classes."""
    from deepspeed.runtime.fp16 import loss_scaler
    from deepspeed.runtime.zero.config import ZeroStageEnum
    from deepspeed.utils.tensor_fragment import fragment_address

    scalers = [
        it for it in vars(loss_scaler).values() if isinstance(it, type) and it.__module__ == loss_scaler.__name__
    ]
    with (
        torch.serialization.safe_globals([ZeroStageEnum, fragment_address, *scalers]),
        patch_environment(torch_force_weights_only_load=1),
    ):
        yield


class ZeroStepper(Stepper):
    def __init__(self, network: Network, options: LoopOptions, accelerator: Accelerator) -> None:
        self._held = ExitStack()
        self._held.enter_context(redirect_stdout(sys.stderr))  # DeepSpeed reports on standard output
        self.deepspeed = deepspeed = _import_deepspeed(accelerator.device)
        if "LOCAL_RANK" not in os.environ:  # one process, without a launcher
            self._held.enter_context(patch_environment(rank=0, local_rank=0, world_size=1))
        if not distributed.is_initialized():
            backend = "gloo" if accelerator.device.type == "cpu" else "nccl"
            distributed.init_process_group(backend, store=distributed.HashStore(), rank=0, world_size=1)
        self.network, trained = network.cpu(), copy.deepcopy(network).to(accelerator.device)
        trained.prepare_for_training(options)
        if options.strategy == "zero3":  # each is gathered whole, which leaves its compiled parts free of hooks
            deepspeed.utils.set_z3_leaf_modules(trained, [Block, SlotHead])
        engine, optimiser, _, _ = deepspeed.initialize(
            model=trained,
            optimizer=adamw(trained.parameters(), options, 0.0, fused=False),
            config=_engine_config(options, accelerator.num_processes),
            dist_init_required=False,
        )
        for name, buffer in network.named_buffers():  # the engine rounds these too, and scaling needs their digits
            trained.get_buffer(name).data = buffer.to(accelerator.device, copy=True)
        self.engine = engine
        masters = next(getattr(optimiser, name) for name in _MASTERS if hasattr(optimiser, name))
        super().__init__(engine, network.objective.terms, list(masters), options, accelerator)

    def _execute(self, batches: list[Batch], lr: float) -> None:
        for group in self.engine.optimizer.param_groups:
            group["lr"] = lr
        for batch in batches:
            self.engine.backward(self._loss(batch.to(self.device)), scale_wrt_gas=False)
            self.engine.step()  # which updates after the last piece only
        norm = torch.as_tensor(self.engine.get_global_grad_norm() or 0.0, device=self.device)
        self._after_update(torch.where(norm < 0, torch.nan, norm).sum())  # DeepSpeed's sign for an overflow

    @contextmanager
    def for_evaluation(self) -> Iterator[None]:
        with super().for_evaluation(), torch.no_grad():
            for name, parameter in self.engine.module.named_parameters():
                if parameter.requires_grad:
                    self.network.get_parameter(name).copy_(self.deepspeed.utils.safe_get_full_fp32_param(parameter))
        self.network.to(self.device)
        try:
            yield
        finally:
            self.network.cpu()

    def save(self, shards: Path) -> dict[str, Tensor]:
        if self.accelerator.is_main_process:
            shutil.rmtree(shards, ignore_errors=True)  # what a killed run left
        self.accelerator.wait_for_everyone()
        self.engine.save_checkpoint(shards.parent, shards.name, save_latest=False)
        save_file(self._average_state(), self._average_file(shards))
        self.accelerator.wait_for_everyone()
        return {"ranks": torch.tensor(self.accelerator.num_processes)}

    def restore(self, checkpoint: Checkpoint) -> None:
        if (ranks := int(checkpoint.tensors["ranks"])) != self.accelerator.num_processes:
            raise InputError(f"The run was sharded over {ranks} processes, and can only be resumed with as many.")
        try:
            with _without_pickled_code():
                self.engine.load_checkpoint(str(checkpoint.shards.parent), checkpoint.shards.name)
        except UnpicklingError as error:
            raise InputError(f"{checkpoint.shards} is damaged, or asks for code, which is never run.") from error
        self._restore_average(load_file(self._average_file(checkpoint.shards)))

    def _average_file(self, shards: Path) -> Path:
        return shards / f"average-{self.accelerator.process_index}.safetensors"

    def close(self) -> None:
        self.engine.destroy()
        self.network.to(self.device)
        self._held.close()
