"""The processes that a launcher started for one command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, TypeVar

import torch
from torch import distributed

if TYPE_CHECKING:
    from accelerate import Accelerator

T = TypeVar("T")
_PATIENCE = timedelta(hours=2)  # the others wait while the first process downloads and featurises
_is_shared: ContextVar[bool] = ContextVar("is_shared", default=False)


def start_accelerator(device: torch.device) -> "Accelerator":
    from accelerate import Accelerator, InitProcessGroupKwargs
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)  # else it keeps the device of an earlier run
    group = InitProcessGroupKwargs(backend=None, timeout=_PATIENCE)  # naming a backend fails without a launcher
    return Accelerator(cpu=device.type == "cpu", mixed_precision="no", kwargs_handlers=[group])


@contextmanager
def together(device: torch.device) -> Iterator[None]:
    """Within this, the processes share out inference, so all of them must ask for the same.

    Only verbs enter it: a program may well call a model from one of its processes alone.
    """
    is_launched = int(os.getenv("WORLD_SIZE", "1")) > 1
    if is_launched and not distributed.is_initialized():
        start_accelerator(device)
    token = _is_shared.set(is_launched)
    try:
        yield
    finally:
        _is_shared.reset(token)


def share() -> tuple[int, int]:
    """This process's number, and how many share the work."""
    return (distributed.get_rank(), distributed.get_world_size()) if _is_shared.get() else (0, 1)


def wait() -> None:
    if share()[1] > 1:
        distributed.barrier()


def interleave(own: list[T]) -> list[T]:
    """The results of jobs that were dealt out in turn, in the jobs' order, on every process."""
    ranks = share()[1]
    everyone: list[list[T]] = [own] * ranks
    if ranks > 1:
        distributed.all_gather_object(everyone, own)
    return [everyone[job % ranks][job // ranks] for job in range(sum(map(len, everyone)))]
