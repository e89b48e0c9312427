"""The state from which an unfinished run goes on: one safetensors file for each saved step."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from graphgpt.console import warn
from graphgpt.files import atomically

_KEPT = 2


def saved_checkpoints(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted(folder.glob("step-*.safetensors"), reverse=True)


def save_checkpoint(folder: Path, step: int, tensors: dict[str, Tensor], progress: dict[str, Any]) -> None:
    path = folder / f"step-{step:09}.safetensors"
    with atomically(path) as scratch:
        save_file(tensors, scratch, {"progress": json.dumps(progress)})
    for old in [other for other in saved_checkpoints(folder) if other <= path][_KEPT:]:
        old.unlink()


def load_checkpoint(folder: Path) -> tuple[dict[str, Tensor], dict[str, Any]] | None:
    """The newest checkpoint that is whole."""
    for path in saved_checkpoints(folder):
        try:
            with safe_open(path, "pt") as file:
                return {name: file.get_tensor(name) for name in file.offset_keys()}, json.loads(
                    file.metadata()["progress"]
                )
        except SafetensorError as error:
            warn(f"{path} is damaged ({error}) and is passed over.")
    return None
