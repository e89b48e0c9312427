"""What the machine can do, and settings that follow from it."""

import ctypes
import os
import platform
import shutil
from contextlib import AbstractContextManager
from functools import cache

import torch

from graphgpt.errors import InputError


def choose_device(name: str | None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, but torch finds no GPU. Leave it out to use the CPU.")
    device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda" and "LOCAL_RANK" in os.environ:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return device


def fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def can_compile(device: torch.device) -> bool:
    """torch.compile builds C++ for a CPU, and the launchers of Triton's kernels for a GPU."""
    from torch.utils._triton import has_triton

    has_compiler = shutil.which(os.getenv("CXX", "g++")) is not None
    return has_compiler and (device.type == "cpu" or has_triton())


@cache
def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the kernel, and faulting them in again costs a tenth of a CPU step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting, size in (trim_threshold, 2**30), (mmap_threshold, 2**25):
            ctypes.CDLL(None).mallopt(setting, size)


def autocast(device: torch.device, precision: str | None) -> AbstractContextManager[object]:
    # Cached casts of the weights would go stale inside a CUDA graph.
    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    return torch.autocast(device.type, dtype, enabled=precision in ("bf16", "fp16"), cache_enabled=False)
