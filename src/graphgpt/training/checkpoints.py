"""The state from which an unfinished run goes on.

A checkpoint is a safetensors file and, under DeepSpeed, a folder of shards beside it. The file is written last and
lists the shards' sizes, so a checkpoint that was cut short is never taken for a whole one.
"""

import json
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from graphgpt.console import warn
from graphgpt.files import atomically

_KEPT = 3


class Checkpoint(NamedTuple):
    tensors: dict[str, Tensor]
    progress: dict[str, Any]
    shards: Path


def shard_folder(folder: Path, step: int) -> Path:
    return folder / f"step-{step:09}"


def saved_checkpoints(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted(folder.glob("step-*.safetensors"), reverse=True)


def _sizes(shards: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in sorted(shards.glob("*")) if file.is_file()}


def save_checkpoint(folder: Path, step: int, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
    shards = shard_folder(folder, step)
    path = shards.with_suffix(".safetensors")
    try:
        with atomically(path) as scratch:
            save_file(tensors, scratch, {"progress": json.dumps(progress), "shards": json.dumps(_sizes(shards))})
    except (SafetensorError, OSError) as error:
        raise OSError(
            f"Cannot write {path} ({error}). Earlier checkpoints are intact: make room and resume."
        ) from error
    for old in [other for other in saved_checkpoints(folder) if other <= path][_KEPT:]:
        old.unlink()
        shutil.rmtree(old.with_suffix(""), ignore_errors=True)


def load_checkpoint(folder: Path) -> Checkpoint | None:
    """The newest checkpoint that is whole."""
    for path in saved_checkpoints(folder):
        try:
            with safe_open(path, "pt") as file:
                notes, shards = file.metadata(), path.with_suffix("")
                if json.loads(notes["shards"]) == _sizes(shards):
                    tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
                    return Checkpoint(tensors, json.loads(notes["progress"]), shards)
            warn(f"{path} lacks part of its shards and is passed over.")
        except SafetensorError as error:
            warn(f"{path} is damaged ({error}) and is passed over.")
    return None


def section(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(f"{prefix}/"): t for name, t in state.items() if name.startswith(f"{prefix}/")}
