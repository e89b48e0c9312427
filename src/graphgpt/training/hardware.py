"""What the machine can do, and settings that follow from it."""

import ctypes
import os
import platform
import shutil
from contextlib import AbstractContextManager

import torch

from graphgpt.errors import InputError


def choose_device(name: str | None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda was asked for, but torch finds no GPU. Leave it out to use the CPU.")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def can_compile(device: torch.device) -> bool:
    """torch.compile builds C++ for a CPU, and the launchers of Triton's kernels for a GPU."""
    from torch.utils._triton import has_triton

    has_compiler = shutil.which(os.getenv("CXX", "g++")) is not None
    return has_compiler and (device.type == "cpu" or has_triton())


def keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the kernel, and faulting them in again costs a tenth of a CPU step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting, size in (trim_threshold, 2**30), (mmap_threshold, 2**25):
            ctypes.CDLL(None).mallopt(setting, size)


def autocast(device: torch.device, precision: str | None) -> AbstractContextManager[object]:
    # Cached casts of the weights would go stale inside a CUDA graph.
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16", cache_enabled=False)
