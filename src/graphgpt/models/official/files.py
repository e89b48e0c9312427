"""Which file of an official run folder holds the weights, and reading it without running anything that it names."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from graphgpt.errors import InputError, some

MODEL_TYPE = "graphgpt"
DEPTH = 3  # epoch_N/global_stepS/FILE lies deepest below the run folder
VOCABULARIES, LATEST = ("vocab", "vocab[0-9]*", "vocab.txt"), "epoch_*/latest"
_AVERAGES = ("model_ema_best.pt", "model_ema.pt")
_STATES = "mp_rank_00_model_states.pt"
_OF_AN_EPOCH = re.compile(rf"(?:epoch_(\d+)/)?(?:model\.pt|(?:global_step(\d+)/)?{_STATES})")
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+")
_BOOKKEEPING = ("deepspeed.", "numpy.")  # whose objects may lie beside the weights


def is_recent(config: dict[str, Any]) -> bool:
    """Whether v0.6 or later wrote this, which only its version of transformers shows."""
    return [*map(int, re.findall(r"\d+", str(config.get("transformers_version"))))] >= [4, 53]


def _recency(folder: Path, name: str) -> tuple[int, bool, bool, int]:
    epoch, step = (int(number or -1) for number in _OF_AN_EPOCH.findall(name)[0])
    latest = folder / f"epoch_{epoch}" / "latest"
    is_latest = latest.is_file() and latest.read_bytes().strip() == b"global_step%d" % step
    return epoch, not name.endswith(_STATES), is_latest, step


def choose_weights(folder: Path, config: dict[str, Any], names: Collection[str], within: Path) -> Path:
    """The best of a run folder's files that is `within` or lies below it. The files need not be there yet."""
    names = [name for name in names if (folder / name).is_relative_to(within)]
    if [folder / name for name in names] == [within]:
        return within
    averages = [name for name in _AVERAGES if name in names]
    last = sorted(filter(_OF_AN_EPOCH.fullmatch, names), key=lambda name: _recency(folder, name))[-1:]
    if not averages + last:
        raise InputError(
            f"{within} holds no weights. Expected {_AVERAGES[1]}, epoch_N/model.pt or epoch_N/global_stepS/{_STATES}. "
            "ZeRO shards are not read: merge them with DeepSpeed's zero_to_fp32.py, and name the merged file."
        )
    # Since v0.6, DeepSpeed runs keep the average in 16 bits, in which its small updates round away.
    is_stale = is_recent(config) and any(name.endswith(_STATES) for name in last)
    return folder / (last if is_stale else averages + last)[0]


class _Ignored:
    """Stands in for an object that is not a weight."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


def _load(path: Path) -> Any:
    named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    if foreign := sorted(name for name in named if not name.startswith(_BOOKKEEPING)):
        raise InputError(f"it asks for {some(foreign)}, and pickled code is never run")
    with torch.serialization.safe_globals([(_Ignored, name) for name in named]):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        content = _load(path)
    except Exception as error:  # a damaged pickle can raise nearly anything
        # torch's own message advises turning the restriction off.
        reason = error if isinstance(error, InputError | OSError) else "it is damaged, or holds more than tensors"
        raise InputError(f"Cannot read {path}: {reason}. Restore it, or name another weights file.") from error
    state = content.get("module", content) if isinstance(content, dict) else None
    if not state or not isinstance(state, dict) or not all(isinstance(value, Tensor) for value in state.values()):
        raise InputError(f"{path} holds no model weights. Name the run folder, or its {_STATES}.")
    return {_WRAPPERS.sub("", str(name)): tensor for name, tensor in state.items()}
